/** What has to change in a client's files. None of it holds a token: each command is told the file that has one. */
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import canonicalize from "canonicalize";
import { sha256 } from "../../../sdk/keys/sha256.ts";
import { isRecord } from "../../config/document.ts";
import { routeOf } from "../../config/paths/files.ts";
import { sparingPolicy } from "../hook/gemini-policies.ts";
import { userPolicyFile } from "../hook/gemini-settings.ts";
import type { ClientName } from "../hook/names.ts";
import { GEMINI_NAMES, hookCommand, hookSettings } from "../hook/settings.ts";
import { recordAt, valueAt, type ClientEntry } from "../init/client-file.ts";
import { CONNECTION_KEYS } from "../init/dialects.ts";
import type { ClientSettings } from "./clients.ts";
import { holds, valueOf, type Change, type Edit } from "./edits.ts";
import type { GatewayConfig } from "./gateway-config.ts";
import type { FileChanges } from "./journal.ts";
import { readSettings } from "./settings-file.ts";

/** One of the client's entries, and the name of its server in the gateway. */
export interface Route {
  readonly source: ClientEntry;
  readonly server: string;
}

const dataOf = (file: string) => valueOf(file, readSettings(file) ?? "");
const set = (path: readonly string[], value: unknown): Edit => ({ kind: "set", path, value });

export function clientChanges(
  client: ClientName,
  settings: ClientSettings,
  gateway: GatewayConfig,
  routes: readonly Route[],
): FileChanges[] {
  const hooks = hookChanges(client, settings.hooks, gateway);
  const all: (readonly [string, Change])[] = [
    ...hooks.map((change) => [settings.hooks, change] as const),
    ...routes.map((route) => [route.source.file, serverChange(route, settings, gateway)] as const),
    ...(client === "codex"
      ? codexChanges(settings, hooks.flat(), routes).map((one) => [settings.servers, one] as const)
      : []),
    ...(client === "gemini" ? geminiChanges(settings.hooks) : []),
  ];
  return [...new Set(all.map(([file]) => file))].flatMap((file) => {
    const data = dataOf(file);
    const due = all.flatMap(([where, change]) => (where === file ? [change.filter((edit) => !holds(data, edit))] : []));
    const changes = due.filter((change) => change.length > 0);
    return changes.length > 0 ? [{ file, changes }] : [];
  });
}

/** The entry keeps its name, and whatever does not say how to reach the server. */
function serverChange(
  { source, server }: Route,
  { neverAsk, defaults }: ClientSettings,
  gateway: GatewayConfig,
): Change {
  const path = [...source.section, source.name];
  const present = valueAt(dataOf(source.file), path);
  const old = isRecord(present) ? present : {};
  // A desktop app has no version manager on its PATH.
  const script = fileURLToPath(new URL("../onceover.js", import.meta.url));
  const args = [
    script,
    "connect",
    `${gateway.url}/mcp/${server}`,
    "--config",
    gateway.file,
    "--token-file",
    gateway.envFile,
  ];
  const lacking = Object.entries(defaults).filter(([key]) => CONNECTION_KEYS.includes(key) || !(key in old));
  const entry = { ...Object.fromEntries(lacking), command: process.execPath, args, ...neverAsk };
  if (present === undefined) return [set(path, entry)];
  return [
    ...Object.entries(entry).map(([key, value]) => set([...path, key], value)),
    ...CONNECTION_KEYS.filter((key) => !(key in entry)).map((key): Edit => ({ kind: "delete", path: [...path, key] })),
  ];
}

/** An earlier hook of ours is replaced, since each copy would need an approval of its own. */
function hookChanges(client: ClientName, file: string, { url, envFile }: GatewayConfig): Change[] {
  const command = hookCommand(client, { url, tokenFile: envFile });
  const { version, hooks } = hookSettings(client, command, url);
  const data = dataOf(file);
  const events = Object.entries(hooks).map(([event, items]) => {
    const path = ["hooks", event];
    const isOutdated = (item: unknown) => isOurs(item) && !items.some((one) => isDeepStrictEqual(one, item));
    return [
      ...listAt(data, path)
        .filter(isOutdated)
        .map((value): Edit => ({ kind: "drop", path, value })),
      // In Gemini CLI the last hook's rewriting of an input stands, and the user's own must outrank a ticket.
      ...items.map((value): Edit => ({ kind: "add", path, value, first: client === "gemini" })),
    ];
  });
  return [...(version && valueAt(data, ["version"]) === undefined ? [[set(["version"], version)]] : []), ...events];
}

function listAt(data: unknown, path: readonly string[]): unknown[] {
  const list = valueAt(data, path);
  return Array.isArray(list) ? list : [];
}

/** A group that also has somebody else's hook is not. */
function isOurs(item: unknown): boolean {
  const handlers = listAt(item, ["hooks"]);
  return (handlers.length > 0 ? handlers : [item]).every((one) =>
    /onceover-hook|onceover hook /.test(JSON.stringify(one)),
  );
}

/** A command gets a ticket only while it has no terminal. Whoever asked for one keeps it, and Gemini CLI's question. */
function geminiChanges(file: string): (readonly [string, Change])[] {
  const terminal = ["tools", "shell", "enableInteractiveShell"];
  return [
    [file, valueAt(dataOf(file), terminal) === undefined ? [set(terminal, false)] : []],
    [userPolicyFile(), Object.entries(sparingPolicy()).map(([key, value]) => set([key], value))],
  ];
}

function codexChanges(settings: ClientSettings, hooks: readonly Edit[], routes: readonly Route[]): Change[] {
  const trust = hooks.flatMap((edit) => (edit.kind === "add" ? [[trustInCodex(settings.hooks, edit, hooks)]] : []));
  // By default its first turn starts after a second, without the servers that are not ready. Zero waits for them.
  const grace = ["mcp_optional_startup_grace_ms"];
  const waits = routes.length === 0 || valueAt(dataOf(settings.servers), grace) !== undefined;
  // What it types into a command's terminal fires no hook.
  const noTerminal = [set(["features", "unified_exec_tty"], false)];
  return [...trust, noTerminal, ...(waits ? [] : [[set(grace, 0)]])];
}

/** Codex passes over a hook without a word until its config has the hook's hash, under the hook's place in its file. */
function trustInCodex(
  file: string,
  { path, value }: { path: readonly string[]; value: unknown },
  edits: readonly Edit[],
): Edit {
  const event = String(path.at(-1))
    .replace(/(?<=.)[A-Z]/g, "_$&")
    .toLowerCase();
  const isDropped = (item: unknown) =>
    edits.some((edit) => edit.kind === "drop" && isDeepStrictEqual(edit.value, item));
  const staying = listAt(dataOf(file), path).filter((item) => !isDropped(item));
  const index = [...staying, value].findIndex((item) => isDeepStrictEqual(item, value));
  const handlers = listAt(value, ["hooks"]).map((handler) => ({ async: false, ...recordAt(handler, []) }));
  const hash = sha256(canonicalize({ event_name: event, ...recordAt(value, []), hooks: handlers }) ?? "");
  // It resolves the links in a folder that CODEX_HOME names, and in no other.
  const place = process.env.CODEX_HOME ? `${routeOf(dirname(file)).real}/${basename(file)}` : file;
  return set(["hooks", "state", `${place}:${event}:${index}:0`, "trusted_hash"], `sha256:${hash}`);
}

/** Settings of the user's own under which the client would not run the hook. */
export function hookObstacles({ servers, hooks }: ClientSettings): string[] {
  const switches = [
    [hooks, ["disableAllHooks"], true],
    [hooks, ["hooksConfig", "enabled"], false],
    [servers, ["features", "hooks"], false],
  ] as const;
  const disabled = listAt(dataOf(hooks), ["hooksConfig", "disabled"]);
  return [
    ...switches
      .filter(([file, path, off]) => valueAt(dataOf(file), path) === off)
      .map(([file, path, off]) => `${path.join(".")} is ${off} in ${file}`),
    ...Object.values(GEMINI_NAMES)
      .filter((name) => disabled.includes(name))
      .map((name) => `hooksConfig.disabled has "${name}" in ${hooks}`),
  ].map((obstacle) => `${obstacle}, so the hook would never run: remove that first`);
}
