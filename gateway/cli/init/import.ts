/** A client's entries as entries of `mcpServers`. Whatever is left out or changed gets a note. */
import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, resolve } from "node:path";
import { unescape } from "node:querystring";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../sdk/errors.ts";
import { describeProblem } from "../../../sdk/policy/describe-problem.ts";
import type { Problem } from "../../../sdk/policy/problems.ts";
import { isRecord } from "../../config/document.ts";
import { readEnvFile } from "../../config/env-file.ts";
import { Expansion, type Environment } from "../../config/expansion.ts";
import { serverName } from "../../config/server-schema.ts";
import { readServers } from "../../config/servers.ts";
import type { ServerSettings } from "../../config/settings.ts";
import { textsOf, type ClientEntry } from "./client-file.ts";
import { COMMAND_KEYS, FILTER_KEYS, inCommonForm, toolFilterOf, URL_KEYS, type ToolFilter } from "./dialects.ts";
import { filesystem } from "./presets/filesystem.ts";
import { isSecretName, EnvFileSecrets, hintOfHeader, type SecretHint } from "./secrets.ts";
import { SERVER_CWD } from "./server-cwd.ts";
import { escaped, piecesOf } from "./variables.ts";

export interface ImportedServer {
  readonly name: string;
  /** Where the client has it. Several projects may have the very same entry. */
  readonly sources: ClientEntry[];
  readonly tools: ToolFilter;
  readonly entry: Record<string, unknown>;
  /** A sandbox that the user has not agreed to yet. */
  proposedSandbox?: object | undefined;
}

export interface Import {
  readonly servers: ImportedServer[];
  readonly secrets: EnvFileSecrets;
  readonly notes: string[];
}

/** `folder` is where the config is or will be. `inUse` has the names of its servers and variables, if it exists. */
export function importServers(
  entries: readonly ClientEntry[],
  folder: string,
  inUse: { servers?: readonly string[]; variables?: ReadonlyMap<string, string> } = {},
): Import {
  const result: Import = { servers: [], secrets: new EnvFileSecrets(inUse.variables), notes: [] };
  const taken = new Set(inUse.servers);
  // Valid names are reserved first, so that a renamed server cannot take one.
  const fit = new Set(entries.map(({ name }) => name).filter((name) => serverName.safeParse(name).success));
  for (const source of entries) {
    const where = source.section[0] === "projects" ? ` in ${source.project}` : "";
    const note = (text: string) => result.notes.push(`${source.name}${where}: ${text}`);
    const value = usable(source);
    if (typeof value === "string") {
      note(`left out, since ${value}`);
      continue;
    }
    const twin = result.servers.find(({ sources: [first] }) => first && isSameServer(first, source));
    if (twin) {
      twin.sources.push(source);
      continue;
    }
    const wanted =
      taken.has(source.name) && source.project ? `${source.name}-${basename(source.project)}` : source.name;
    const name = fit.has(source.name) && !taken.has(source.name) ? source.name : freeName(wanted, [...fit, ...taken]);
    const entry = convert(name, { ...source, value }, folder, result.secrets, note);
    const { problems } = readEntry({ name, entry }, Object.fromEntries(result.secrets.values), folder);
    if (problems.length > 0) {
      note(
        `left out: ${problems.map(({ path, message }) => describeProblem({ path: path.slice(2), message })).join("; ")}`,
      );
      continue;
    }
    if (name !== source.name) note(`named ${name} in the config`);
    result.servers.push({ name, sources: [source], tools: toolFilterOf(value, source), entry });
    taken.add(name);
  }
  const unplaced = result.servers.filter(({ entry }) => entry.cwd === SERVER_CWD).map(({ name }) => name);
  if (unplaced.length > 0)
    result.notes.push(
      `${unplaced.join(", ")}: started in the empty folder ${SERVER_CWD}. Change the cwd of one that has to start in a project`,
    );
  return result;
}

export function goesThroughGateway(value: unknown): boolean {
  if (!isRecord(value)) return false;
  const isBridge = /onceover(\.js|@[^"]*)?".*"connect"/.test(JSON.stringify([value.command, value.args]));
  return isBridge || URL_KEYS.some((key) => /^http:\/\/(?:127\.0\.0\.1|localhost):7411\//.test(String(value[key])));
}

/** The entry in the common form, or why it is left out. */
function usable(source: ClientEntry): Record<string, unknown> | string {
  const { value } = source;
  if (!isRecord(value) || (value.command === undefined && !URL_KEYS.some((key) => key in value)))
    return "it has no command or url";
  if (source.disabled || value.disabled === true || value.enabled === false) return "it is disabled";
  if (goesThroughGateway(value)) return "it already goes through Onceover";
  try {
    return inCommonForm(value, source);
  } catch (error) {
    return messageOf(error);
  }
}

/** A command starts in its project's folder, so only a URL is the same server everywhere. */
function isSameServer(one: ClientEntry, other: ClientEntry): boolean {
  const isUrl = isRecord(one.value) && one.value.command === undefined;
  return (
    isUrl && one.name === other.name && isDeepStrictEqual([one.value, one.excluded], [other.value, other.excluded])
  );
}

export interface ReadEntry {
  readonly settings: ServerSettings | undefined;
  /** The variables that the entry needs and `env` lacks. */
  readonly unset: string[];
  readonly problems: Problem[];
}

/** Reads an entry just as the gateway will. */
export function readEntry(
  { name, entry }: Pick<ImportedServer, "name" | "entry">,
  env: Environment,
  folder: string,
): ReadEntry {
  const expansion = new Expansion(env);
  const found: Problem[] = [];
  const expanded = expansion.expand(entry, ["mcpServers", name]);
  const settings = readServers([[name, expanded]], {
    folder,
    guarded: [resolve(folder, ".onceover")],
    tenants: ["default"],
    problems: found,
  }).get(name);
  const problems = expansion.withOthers(found).slice(expansion.problems.length);
  return { settings, unset: [...expansion.unset], problems };
}

function freeName(wanted: string, taken: readonly string[]): string {
  const plain = wanted
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^A-Za-z0-9]+/g, "-");
  const stem = plain.slice(0, 56).replace(/^-|-$/g, "") || "server";
  let name = stem;
  for (let copy = 2; taken.includes(name) || name.toLowerCase() === "onceover"; copy++) name = `${stem}-${copy}`;
  return name;
}

function convert(
  name: string,
  { value, project, file }: ClientEntry & { value: Record<string, unknown> },
  folder: string,
  secrets: EnvFileSecrets,
  note: (text: string) => void,
): Record<string, unknown> {
  const workspace = project ?? process.cwd();
  /** Anything but text, a number or a boolean is passed on, for the schema to refuse. */
  const write = (item: unknown, hint: SecretHint, key: string) => {
    const isScalar = typeof item === "string" || typeof item === "number" || typeof item === "boolean";
    return isScalar ? secrets.write(piecesOf(String(item), workspace), hint, name, key) : item;
  };
  const writeAll = (record: unknown, hintOf: (key: string) => SecretHint) => {
    if (!isRecord(record)) return record ?? undefined;
    const members = Object.entries(record).filter(([, item]) => item !== null);
    return members.length === 0
      ? undefined
      : Object.fromEntries(members.map(([key, item]) => [key, write(item, hintOf(key), key)]));
  };

  const isCommand = value.command !== undefined;
  const known = [
    "type",
    "disabled",
    "enabled",
    ...FILTER_KEYS,
    ...(isCommand ? COMMAND_KEYS : [...URL_KEYS, "headers", "oauth"]),
  ];
  const dropped = Object.keys(value).filter((key) => !known.includes(key) && value[key] !== undefined);
  if (dropped.length > 0) note(`not imported: ${dropped.join(", ")}`);

  if (!isCommand) {
    const { url, authorization } = splitCredentials(
      URL_KEYS.map((key) => value[key]).find((item) => item !== undefined),
    );
    const type = value.type ?? (typeof url === "string" && /\/sse\/?(\?|$)/.test(url) ? "sse" : undefined);
    const headers = authorization
      ? { Authorization: authorization, ...(isRecord(value.headers) && value.headers) }
      : value.headers;
    // A client turns to OAuth only when its own header is refused, and the gateway takes one or the other.
    const hasHeader = isRecord(headers) && Object.keys(headers).some((key) => /^authorization$/i.test(key));
    const { port, ...oauth } = isRecord(value.oauth) ? value.oauth : {};
    const signsIn = isRecord(value.oauth) && !hasHeader;
    if (signsIn) note(loginAdvice(name, port));
    return defined({
      type,
      url: write(url, "by_looks", "url"),
      headers: writeAll(headers, hintOfHeader),
      oauth: signsIn
        ? (writeAll(defined(oauth), (key) => (key === "clientSecret" ? "certain" : "by_looks")) ?? {})
        : undefined,
    });
  }

  const hintOfVariable = (key: string) => (isSecretName(key) ? "certain" : "unless_plain");
  const fromFile = Object.entries(envFileOf(value.envFile, workspace, note)).map(([key, literal]) => {
    return [key, secrets.write([{ literal }], hintOfVariable(key), name, key)] as const;
  });
  const inline = writeAll(value.env, hintOfVariable);
  const env = fromFile.length === 0 ? inline : { ...Object.fromEntries(fromFile), ...(isRecord(inline) && inline) };
  const args = Array.isArray(value.args) ? writeArgs(value.args, write) : (value.args ?? undefined);
  const start =
    typeof value.cwd === "string" ? literalPath(value.cwd, workspace) : (project ?? baseOfRelativePaths(value, file));
  const unplaced = value.cwd ?? (wordsOf(value).some((word) => isEntryOf(folder, word)) ? undefined : SERVER_CWD);
  const cwd = start === undefined ? write(unplaced, "by_looks", "cwd") : start === folder ? undefined : escaped(start);
  if (!project && namesCurrentFolder(value))
    note(`it is fixed to ${start ?? workspace}, wherever the client is started`);
  const forwardRoots = takesFoldersFromRoots(value) || undefined;
  return defined({ command: write(value.command, "by_looks", "command"), args, env, cwd, forwardRoots });
}

/** Whether it works on the folder that its client is started in. A script's path only says where its code is. */
export function namesCurrentFolder({ args, env, cwd }: Record<string, unknown>): boolean {
  const isRelative = (word: string) => /^(?:--[\w-]+=)?\.\.?(?:$|\/)/.test(word) && !/\.(?:[cm]?[jt]s|py)$/.test(word);
  const words = [...wordsOf({ args, env }), ...textsOf(cwd)];
  const isPlaced = typeof cwd === "string" && !cwd.startsWith(".");
  return words.some((word) => /\$\{?(?:PWD|workspace(?:Folder|Root))\b/.test(word) || (!isPlaced && isRelative(word)));
}

/** The filesystem server, with no folder after its name. */
function takesFoldersFromRoots({ command, args }: Record<string, unknown>): boolean {
  const last = textsOf([command, args].flat()).at(-1) ?? "";
  return filesystem.source.test(last) || basename(last) === filesystem.program;
}

export function loginAdvice(name: string, port?: unknown): string {
  const flag = typeof port === "number" ? ` --port ${port}` : "";
  return `it uses OAuth. Once the gateway runs: onceover servers login ${name}${flag}`;
}

function wordsOf({ command, args, env }: Record<string, unknown>): string[] {
  return textsOf([command, args, isRecord(env) ? Object.values(env) : []].flat());
}

const isEntryOf = (folder: string, word: string) => /^[\w-]+$/.test(word) && existsSync(resolve(folder, word));

/** For an entry of no project: the file's folder or the present one, whichever has what its relative paths name. */
function baseOfRelativePaths(value: Record<string, unknown>, file: string): string | undefined {
  const paths = wordsOf(value).filter((word) => !isAbsolute(word) && /^\.\.?$|[/\\]|\.\w+$/.test(word));
  // Every folder has ".", which a client takes for the one that it was started in.
  const named = paths.filter((path) => !/^[./]+$/.test(path));
  const base = [dirname(file), process.cwd()].find((top) => named.some((path) => existsSync(resolve(top, path))));
  return base ?? (paths.some((path) => path.startsWith(".")) ? process.cwd() : undefined);
}

/** An argument is secret by the flag before it, by the name in its `name=value` or `Name: value`, or by its looks. */
function writeArgs(args: unknown[], write: (item: unknown, hint: SecretHint, key: string) => unknown): unknown[] {
  return args.map((item, index) => {
    const before = args[index - 1];
    const flag = typeof before === "string" && /^--?[\w-]+$/.test(before) ? before : "";
    if (typeof item !== "string") return write(item, isSecretName(flag) ? "certain" : "by_looks", flag || "arg");
    if (isSecretName(flag) && !item.startsWith("--")) return write(item, "certain", flag);
    const [, key = "", sign = "", rest = ""] = /^([\w-]+)(=|: ?(?!\/\/))(.*)$/s.exec(item) ?? [];
    return isSecretName(key)
      ? `${key}${sign}${String(write(rest, "certain", key))}`
      : write(item, "by_looks", flag || "arg");
  });
}

/** The gateway takes no `user:password@` in a URL, so it becomes the header that a client would have sent. */
function splitCredentials(url: unknown): { url: unknown; authorization?: string } {
  const [, scheme = "", user, rest = ""] =
    (typeof url === "string" && /^(https?:\/\/)([^/?#{]*)@(.*)$/is.exec(url)) || [];
  if (user === undefined) return { url };
  const pair = unescape(user.includes(":") ? user : `${user}:`);
  return { url: scheme + rest, authorization: `Basic ${Buffer.from(pair).toString("base64")}` };
}

/** Undefined where the path depends on a variable. */
function literalPath(written: string, workspace: string): string | undefined {
  const [piece, ...more] = piecesOf(written.replace(/^~(?=$|\/)/, "${userHome}"), workspace);
  return piece && "literal" in piece && more.length === 0 ? resolve(workspace, piece.literal) : undefined;
}

function envFileOf(written: unknown, workspace: string, note: (text: string) => void): Record<string, string> {
  if (typeof written !== "string") return {};
  try {
    return Object.fromEntries(readEnvFile(literalPath(written, workspace) ?? written));
  } catch (error) {
    note(`its envFile was not imported: ${messageOf(error)}`);
    return {};
  }
}

function defined(entry: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== undefined && value !== null));
}
