/** Finds the servers in a client's config. The file is only read. */
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { ConfigError } from "../../../sdk/errors.ts";
import { isRecord, readDocument } from "../../config/document.ts";

export interface ClientEntry {
  readonly name: string;
  readonly value: unknown;
  /** The folder in which the client starts it, where the file belongs to one project. */
  readonly project: string | undefined;
}

export interface ClientFile {
  /** The key under which this client lists its servers. */
  readonly key: "mcpServers" | "servers";
  /** Claude Desktop's config takes commands, and no URLs. */
  readonly commandsOnly: boolean;
  readonly entries: readonly ClientEntry[];
}

export function readClientFile(file: string): ClientFile {
  const { value } = readDocument(file);
  const root = isRecord(value) ? value : {};
  const project = projectOf(resolve(file));
  const inVsCode = root.servers ?? root["mcp.servers"] ?? (isRecord(root.mcp) ? root.mcp.servers : undefined);
  // Claude Code keeps each project's servers in the one file of its user.
  const projects = Object.entries(isRecord(root.projects) ? root.projects : {});
  const entries = [
    ...entriesOf(root.mcpServers, project),
    ...entriesOf(inVsCode, project),
    ...projects.flatMap(([folder, settings]) => entriesOf(isRecord(settings) && settings.mcpServers, folder)),
  ];
  if (entries.length === 0) throw new ConfigError(`${file} lists no servers under "mcpServers" or "servers"`);
  const commandsOnly = basename(file) === "claude_desktop_config.json";
  return { key: inVsCode === undefined ? "mcpServers" : "servers", commandsOnly, entries };
}

function entriesOf(servers: unknown, project: string | undefined): ClientEntry[] {
  return Object.entries(isRecord(servers) ? servers : {}).map(([name, value]) => ({ name, value, project }));
}

function projectOf(file: string): string | undefined {
  const folder = dirname(file);
  if (basename(file) === ".mcp.json") return folder;
  const isProjectFile = [".vscode", ".cursor"].includes(basename(folder)) && dirname(folder) !== homedir();
  return isProjectFile ? dirname(folder) : undefined;
}
