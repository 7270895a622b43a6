/** What a coding agent's settings need, so that it runs the hook before and after each tool. */
import { fileURLToPath } from "node:url";
import { ConfigError } from "../../../sdk/errors.ts";
import { TIMEOUTS, type ClientName } from "./names.ts";

export { CLIENT_NAMES, type ClientName } from "./names.ts";

export interface HookTarget {
  readonly url?: string | undefined;
  /** It holds the agent's token: bare, or as a line of an env file. */
  readonly tokenFile?: string | undefined;
  readonly server?: string | undefined;
}

/** For a POSIX shell. Clients run the tool after any failure but status 2, so a missing Node or script gives that too. */
export function hookCommand(client: ClientName, { url, tokenFile, server }: HookTarget = {}): string {
  if (process.platform === "win32") {
    throw new ConfigError(
      "the hook needs a POSIX shell, and where it cannot start, a client runs its tools unasked. On Windows, " +
        'run the agent and Onceover in WSL, or guard only its MCP servers with "onceover init --from FILE"',
    );
  }
  const entry = fileURLToPath(new URL("../onceover-hook.cjs", import.meta.url));
  const flags = Object.entries({ "--url": url, "--token-file": tokenFile, "--server": server });
  const words = [process.execPath, entry, client, ...flags.flatMap(([flag, value]) => (value ? [flag, value] : []))];
  return `${words.map(quoted).join(" ")} || exit 2`;
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

export interface HookSettings {
  readonly version?: 1;
  /** By event. */
  readonly hooks: Readonly<Record<string, readonly object[]>>;
}

/** Gemini CLI shows a running hook's name, and no other text. It also disables hooks by name, so this has no URL. */
export const GEMINI_NAMES = { before: "onceover (if this waits, run: onceover approvals watch)", after: "onceover" };

/** To merge into the client's file. The gateway's `url` is shown while the hook runs, by the clients that can. */
export function hookSettings(client: ClientName, command: string, url?: string): HookSettings {
  const timeout = TIMEOUTS[client];
  const status = url === undefined ? {} : { statusMessage: `Onceover: if this waits, approve it at ${url}/console` };
  const onEveryTool = (more: object) => [{ matcher: "*", hooks: [{ type: "command", command, timeout, ...more }] }];
  switch (client) {
    case "claude-code": {
      const [before, after] = [onEveryTool({ ...status, onFailure: "block" }), onEveryTool({})];
      return { hooks: { PreToolUse: before, PostToolUse: after, PostToolUseFailure: after } };
    }
    case "codex":
      return { hooks: { PreToolUse: onEveryTool(status), PostToolUse: onEveryTool({}) } };
    case "gemini": {
      const named = (name: string) => onEveryTool({ name, timeout: timeout * 1000 });
      return { hooks: { BeforeTool: named(GEMINI_NAMES.before), AfterTool: named(GEMINI_NAMES.after) } };
    }
    case "cursor": {
      const [before, after] = [[{ command, timeout, failClosed: true }], [{ command, timeout }]];
      return { version: 1, hooks: { preToolUse: before, postToolUse: after, postToolUseFailure: after } };
    }
    case "copilot": {
      const all = [{ type: "command", bash: command, timeoutSec: timeout }];
      return { version: 1, hooks: { preToolUse: all, postToolUse: all, postToolUseFailure: all } };
    }
  }
}
