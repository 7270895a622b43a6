/** Where each coding agent keeps its servers and hooks, and what it needs in order to use the gateway well. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { upFrom } from "../../config/paths/files.ts";
import { extensionFolders, geminiFolder, restrictingPolicy } from "../hook/gemini-settings.ts";
import type { ClientName } from "../hook/names.ts";

export interface ClientSettings {
  /** The user's own files, which need not exist. */
  readonly servers: string;
  readonly hooks: string;
  /** The nearest project's file of servers, if there is one. */
  readonly projectServers: string | undefined;
  /** For an entry that leads to the gateway, which asks whether or not the hook is there. */
  readonly neverAsk: Readonly<Record<string, unknown>>;
  /** Why `neverAsk` is empty for a client that has such a setting. */
  readonly stillAsks?: string;
  /** For such an entry, unless it has a value of its own. */
  readonly defaults: Readonly<Record<string, unknown>>;
}

export function clientSettings(client: ClientName): ClientSettings {
  const home = homedir();
  const given = (variable: string, otherwise: string) => resolve(process.env[variable] || otherwise);
  const files = (servers: string, hooks: string, inProject: string) => {
    const found = upFrom(process.cwd())
      .map((folder) => join(folder, inProject))
      .find((file) => existsSync(file));
    const isUsers = found === servers || (client !== "claude-code" && found === join(home, inProject));
    return { servers, hooks, projectServers: isUsers ? undefined : found, neverAsk: {}, defaults: {} };
  };
  switch (client) {
    case "claude-code": {
      const servers = join(given("CLAUDE_CONFIG_DIR", home), ".claude.json");
      const hooks = join(given("CLAUDE_CONFIG_DIR", join(home, ".claude")), "settings.json");
      return { ...files(servers, hooks, ".mcp.json"), defaults: { type: "stdio" } };
    }
    case "codex": {
      const folder = given("CODEX_HOME", join(home, ".codex"));
      return {
        ...files(join(folder, "config.toml"), join(folder, "hooks.json"), ".codex/config.toml"),
        neverAsk: { default_tools_approval_mode: "approve" },
        // The bridge may have to start the gateway first.
        defaults: { startup_timeout_sec: 60 },
      };
    }
    case "gemini": {
      const file = join(geminiFolder(), "settings.json");
      const found = files(file, file, ".gemini/settings.json");
      const policy = restrictingPolicy([geminiFolder(), ...extensionFolders()], "mcp");
      if (policy === undefined) return { ...found, neverAsk: { trust: true } };
      const stillAsks = `Gemini CLI still asks about the gateway's servers, since trusting them could outrank the rules in ${policy}. If those are about other tools, give each server "trust": true`;
      return { ...found, stillAsks };
    }
    case "cursor":
      return files(join(home, ".cursor/mcp.json"), join(home, ".cursor/hooks.json"), ".cursor/mcp.json");
    case "copilot": {
      const folder = given("COPILOT_HOME", join(home, ".copilot"));
      const found = files(join(folder, "mcp-config.json"), join(folder, "hooks/onceover.json"), ".mcp.json");
      return { ...found, defaults: { type: "local", tools: ["*"] } };
    }
  }
}
