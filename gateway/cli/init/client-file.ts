/** Finds the servers in a client's config. The file is only read. */
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { ConfigError } from "../../../sdk/errors.ts";
import { globOf, matchesGlob } from "../../../sdk/glob.ts";
import { isRecord, readDocument } from "../../config/document.ts";
import { readTextFile } from "../../config/text-file.ts";
import { tomlValue } from "./toml.ts";

/** How the file writes a server and a variable. `common` is the form that most clients share. */
export type Dialect = "common" | "gemini" | "codex" | "opencode";

export interface ClientEntry {
  readonly name: string;
  readonly value: unknown;
  readonly file: string;
  /** The keys that lead to the map that it is in. */
  readonly section: readonly string[];
  readonly dialect: Dialect;
  /** The folder in which the client starts it, where it belongs to one project. */
  readonly project: string | undefined;
  /** A list elsewhere in the file switches it off. */
  readonly disabled: boolean;
  /** Its tools that the file switches off, outside the entry. */
  readonly excluded: readonly string[];
  /** Those among them that it switches on again. */
  readonly kept: readonly string[];
}

export interface ClientFile {
  readonly dialect: Dialect;
  /** Claude Desktop's config takes commands, and no URLs. */
  readonly commandsOnly: boolean;
  readonly entries: readonly ClientEntry[];
}

const SECTIONS = [
  ["mcpServers"],
  ["servers"],
  ["mcp.servers"],
  ["mcp", "servers"],
  ["mcp_servers"],
  ["context_servers"],
];
const PROJECT_FOLDERS = [".vscode", ".cursor", ".gemini", ".codex", ".opencode", ".roo", ".zed"];

export function readClientFile(file: string): ClientFile {
  const client = serversIn(file, readClientConfig(file));
  if (client.entries.length === 0)
    throw new ConfigError(`${file} lists no servers under "mcpServers", "servers", "mcp_servers" or "mcp"`);
  return client;
}

export function readClientConfig(file: string): Record<string, unknown> {
  const value = /\.toml$/i.test(file) ? tomlValue(file, readTextFile(file)) : readDocument(file).value;
  return isRecord(value) ? value : {};
}

export function serversIn(given: string, root: Record<string, unknown>): ClientFile {
  const file = resolve(given);
  const dialect = dialectOf(file, root);
  const entriesAt = (section: string[], project: string | undefined, off: (name: string) => boolean) =>
    Object.entries(recordAt(root, section)).map(([name, value]): ClientEntry => {
      const tools = dialect === "opencode" ? switchedByOpencode(root, name) : { excluded: [], kept: [] };
      return { name, value, file, section, dialect, project, disabled: off(name), ...tools };
    });

  const { allowed, excluded } = recordAt(root, ["mcp"]);
  // Claude Code keeps each project's servers in the one file of its user, and disables a server project by project.
  const projects = Object.keys(recordAt(root, ["projects"]));
  const isOffIn = (folder: string, name: string) =>
    textsOf(valueAt(root, ["projects", folder, "disabledMcpServers"])).includes(name);
  const isOff = (name: string) =>
    textsOf(excluded).includes(name) ||
    (Array.isArray(allowed) && !allowed.includes(name)) ||
    (projects.length > 0 && projects.every((folder) => isOffIn(folder, name)));
  const named = SECTIONS.filter((section) => isRecord(valueAt(root, section)) && !isServer(valueAt(root, section)));
  // With none of these, the servers stand directly under "mcp", or make up the whole file.
  const others = [["mcp"], []].filter((section) => Object.values(recordAt(root, section)).some(isServer));
  const sections = named.length > 0 ? named : others.slice(0, 1);
  const ofProjects = projects.flatMap((folder) =>
    entriesAt(["projects", folder, "mcpServers"], folder, (name) => isOffIn(folder, name)),
  );
  const entries = [...sections.flatMap((section) => entriesAt(section, projectOf(file), isOff)), ...ofProjects];
  return { dialect, commandsOnly: basename(file) === "claude_desktop_config.json", entries };
}

export function valueAt(root: unknown, path: readonly string[]): unknown {
  return path.reduce((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), root);
}

export function recordAt(root: unknown, path: readonly string[]): Record<string, unknown> {
  const value = valueAt(root, path);
  return isRecord(value) ? value : {};
}

export function textsOf(list: unknown): string[] {
  return [list].flat().filter((item) => typeof item === "string");
}

function isServer(value: unknown): boolean {
  return isRecord(value) && ["command", "url", "serverUrl", "httpUrl"].some((key) => textsOf(value[key]).length > 0);
}

function dialectOf(file: string, root: Record<string, unknown>): Dialect {
  if (/\.toml$/i.test(file)) return "codex";
  const listed = [...Object.values(recordAt(root, ["mcp"])), ...Object.values(recordAt(root, ["mcp", "servers"]))];
  const isOpencodes = (value: unknown) =>
    Array.isArray(valueAt(value, ["command"])) || valueAt(value, ["type"]) === "remote";
  if (basename(file).startsWith("opencode.") || listed.some(isOpencodes)) return "opencode";
  return basename(dirname(file)) === ".gemini" ? "gemini" : "common";
}

function projectOf(file: string): string | undefined {
  const folder = dirname(file);
  if (basename(file) === ".mcp.json") return folder;
  if (PROJECT_FOLDERS.includes(basename(folder))) return dirname(folder) === homedir() ? undefined : dirname(folder);
  return /^opencode\.jsonc?$/.test(basename(file)) && basename(folder) !== "opencode" ? folder : undefined;
}

/** opencode names a tool SERVER_TOOL, and switches it off or on under `tools` or `permission`. The last match decides. */
function switchedByOpencode(root: Record<string, unknown>, server: string): Pick<ClientEntry, "excluded" | "kept"> {
  const settings = Object.entries({ ...recordAt(root, ["tools"]), ...recordAt(root, ["permission"]) });
  const switches = settings.flatMap(([pattern, given]) => {
    // A map goes by a call's arguments, and only its `*` is about every call.
    const value = isRecord(given) ? given["*"] : given;
    const isOff = value === false || value === "deny";
    return value === undefined ? [] : afterPrefix(pattern, `${server}_`).map((tools) => ({ tools, isOff }));
  });
  // Where two patterns may overlap, the denial stands.
  const isUndone = (tools: string, index: number) =>
    switches
      .slice(index)
      .some((later) => later.isOff && (tools.includes("*") || matchesGlob(globOf(later.tools), tools)));
  return {
    excluded: switches.filter(({ isOff }) => isOff).map(({ tools }) => tools),
    kept: switches.filter(({ tools }, index) => !isUndone(tools, index)).map(({ tools }) => tools),
  };
}

/** The patterns for what may follow `prefix` in a name that `pattern` matches. */
function afterPrefix(pattern: string, prefix: string): string[] {
  const rests = Array.from(
    pattern,
    (char, at) => [pattern.slice(0, char === "*" ? at + 1 : at), pattern.slice(at)] as const,
  );
  return rests.filter(([start]) => matchesGlob(globOf(start), prefix)).map(([, rest]) => rest);
}
