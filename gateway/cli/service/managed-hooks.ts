/** Hooks in the settings that a client reads from a folder of root's, above its user's own. */
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { requiringPolicy, type Policy } from "../hook/gemini-policies.ts";
import { ADMIN_POLICY, SYSTEM_SETTINGS } from "../hook/gemini-settings.ts";
import { GEMINI_NAMES, hookSettings, type ClientName, type HookSettings } from "../hook/settings.ts";
import { tomlPairs, tomlText } from "../init/toml.ts";
import { SERVICE, type InstalledService } from "../shared/installed-service.ts";
import { urlOf } from "../shared/remote.ts";
import { changeableStep } from "./files.ts";

export interface ManagedHook {
  readonly client: string;
  readonly file: string;
  readonly text: string;
}

interface ManagedClient {
  readonly client: ClientName;
  readonly file: string;
  readonly textFor: (settings: HookSettings) => string;
  /** For a client whose user can switch a managed hook off: rules that refuse its tools then. */
  readonly policy?: { readonly file: string; readonly text: string };
}

/** Names such a policy among the service's files. */
export const policyOf = (client: string): string => `${client} policy`;

const CLAUDE_CODE = process.platform === "darwin" ? "/Library/Application Support/ClaudeCode" : "/etc/claude-code";
const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

/** A user's settings can set variables for hooks, and these would put other code in the hook's place. */
const NO_WRAPPERS = { CLAUDE_CODE_SHELL_PREFIX: "", LD_PRELOAD: "", LD_AUDIT: "" };

/** The user's own copy of the hook must not run too, or each call would need two approvals. */
const CLIENTS: readonly ManagedClient[] = [
  {
    client: "claude-code",
    file: `${CLAUDE_CODE}/managed-settings.d/onceover.json`,
    textFor: ({ hooks }) => json({ allowManagedHooksOnly: true, disableAllHooks: false, env: NO_WRAPPERS, hooks }),
  },
  {
    client: "codex",
    file: "/etc/codex/requirements.toml",
    textFor: ({ hooks }) =>
      `allow_managed_hooks_only = true\nfeatures.hooks = true\nfeatures.unified_exec_tty = false\nhooks = ${tomlText({ managed_dir: dirname(SERVICE.command), ...hooks })}\n`,
  },
  {
    client: "gemini",
    file: SYSTEM_SETTINGS,
    // It has no setting for managed hooks only, but disables a hook by its name.
    textFor: ({ hooks }) =>
      json({
        hooksConfig: { enabled: true, disabled: Object.values(GEMINI_NAMES) },
        tools: { shell: { enableInteractiveShell: false } },
        hooks,
      }).replaceAll('"name": "onceover', '"name": "onceover-service'),
    policy: { file: ADMIN_POLICY, text: policyText(requiringPolicy()) },
  },
];

function policyText({ rule, safety_checker }: Policy): string {
  const tables = Object.entries({ rule, safety_checker }).flatMap(([name, list]) =>
    list.flatMap((table) => [`\n[[${name}]]`, ...tomlPairs(table)]),
  );
  return ["# Onceover writes this file anew. Put your own rules in another.", ...tables, ""].join("\n");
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
        : `${client}'s hook is now in ${file}, for every user of this machine${policy ? `. Where it does not run, ${policy.file} refuses Gemini CLI's own tools. That takes the edit tools out of auto-edit mode, and ends adminPolicyPaths and --admin-policy: move such rules beside it` : ", whose own hooks no longer run"}`,
    );
  }
  return { hooks, notes };
}
