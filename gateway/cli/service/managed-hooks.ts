/** Hooks in the settings that a client reads from a folder of root's, above its user's own. */
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { isRecord } from "../../config/document.ts";
import type { Settings } from "../../config/settings.ts";
import { GEMINI_NAMES, hookSettings, type ClientName, type HookSettings } from "../hook/settings.ts";
import { SERVICE, type InstalledService } from "../shared/installed-service.ts";
import { urlOf } from "../shared/remote.ts";
import { changeableStep } from "./files.ts";
import { GEMINI_POLICY } from "./gemini-policy.ts";

export interface ManagedHook {
  readonly client: string;
  readonly file: string;
  readonly text: string;
}

interface ManagedClient {
  readonly client: ClientName;
  readonly file: string;
  readonly textFor: (settings: HookSettings) => string;
  /** For a client whose user can switch a managed hook off: rules that keep its own questions on. */
  readonly policy?: { readonly file: string; readonly text: string };
}

/** Names such a policy among the service's files. */
export const policyOf = (client: string): string => `${client} policy`;

const folderFor = (linux: string, mac: string): string =>
  process.platform === "darwin" ? `/Library/Application Support/${mac}` : `/etc/${linux}`;
const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

/** A user's settings can set variables for hooks, and these would put other code in the hook's place. */
const NO_WRAPPERS = { CLAUDE_CODE_SHELL_PREFIX: "", LD_PRELOAD: "", LD_AUDIT: "" };

/** The user's own copy of the hook must not run too, or each call would need two approvals. */
const CLIENTS: readonly ManagedClient[] = [
  {
    client: "claude-code",
    file: `${folderFor("claude-code", "ClaudeCode")}/managed-settings.d/onceover.json`,
    textFor: ({ hooks }) => json({ allowManagedHooksOnly: true, disableAllHooks: false, env: NO_WRAPPERS, hooks }),
  },
  {
    client: "codex",
    file: "/etc/codex/requirements.toml",
    textFor: ({ hooks }) =>
      `allow_managed_hooks_only = true\nfeatures.hooks = true\nfeatures.unified_exec_tty = false\nhooks = ${toml({ managed_dir: dirname(SERVICE.command), ...hooks })}\n`,
  },
  {
    client: "gemini",
    file: `${folderFor("gemini-cli", "GeminiCli")}/settings.json`,
    // It has no setting for managed hooks only, but disables a hook by its name. Under the policy, "always allow" cannot work.
    textFor: ({ hooks }) =>
      json({
        hooksConfig: { enabled: true, disabled: Object.values(GEMINI_NAMES) },
        security: { disableAlwaysAllow: true },
        hooks,
      }).replaceAll('"name": "onceover', '"name": "onceover-service'),
    // No setting or variable moves this folder, as one does the settings above.
    policy: { file: `${folderFor("gemini-cli", "GeminiCli")}/policies/onceover.toml`, text: GEMINI_POLICY },
  },
];

function toml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toml).join(", ")}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  return `{ ${Object.entries(value)
    .map(([key, member]) => `${key} = ${toml(member)}`)
    .join(", ")} }`;
}

/** For each client that the config has as a server. Somebody else's managed settings are never changed. */
export function managedHooks(
  settings: Settings,
  hasAgentToken: boolean,
  ours: InstalledService["hooks"],
): { hooks: ManagedHook[]; notes: string[] } {
  const hooks: ManagedHook[] = [];
  const notes: string[] = [];
  for (const { client, file, textFor, policy } of CLIENTS) {
    if (settings.servers.get(client)?.type !== "external") continue;
    const command = `${SERVICE.command} hook ${client} || exit 2`;
    const open = changeableStep(file) ?? (policy && changeableStep(policy.file));
    const obstacle = [
      !hasAgentToken && "the envFile has no ONCEOVER_AGENT_TOKEN",
      existsSync(file) && ours[client] !== file && `${file} is somebody else's; add "${command}" to it yourself`,
      open && `others than root can write to ${open}`,
    ].find(Boolean);
    if (!obstacle) hooks.push({ client, file, text: textFor(hookSettings(client, command, urlOf(settings))) });
    if (!obstacle && policy) hooks.push({ client: policyOf(client), file: policy.file, text: policy.text });
    notes.push(
      obstacle
        ? `${client}'s hook is not protected: ${obstacle}`
        : `${client}'s hook is now in ${file}, for every user of this machine${policy ? `. A user can disable it, so ${policy.file} has Gemini CLI ask too before it changes or sends anything. That outranks users' rules, and ends adminPolicyPaths and --admin-policy: move such rules beside it` : ", whose own hooks no longer run"}`,
    );
  }
  return { hooks, notes };
}
