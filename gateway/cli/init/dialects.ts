/** Brings each client's way to write a server into the form that most of them share. */
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { isRecord } from "../../config/document.ts";
import { readTextFile } from "../../config/text-file.ts";
import { recordAt, textsOf, type ClientEntry } from "./client-file.ts";
import { asLiteral } from "./variables.ts";

type Members = Record<string, unknown>;

export const URL_KEYS = ["url", "serverUrl", "httpUrl"];
export const COMMAND_KEYS = ["command", "args", "env", "envFile", "cwd"];
/** Every key, in any dialect, that says how to reach the server. */
export const CONNECTION_KEYS = [
  ...COMMAND_KEYS,
  ...URL_KEYS,
  ..."type transport environment env_vars headers http_headers env_http_headers bearer_token_env_var".split(" "),
  ..."oauth auth scopes".split(" "),
];

/** Which of a server's tools the client lets through. */
export interface ToolFilter {
  readonly excluded: readonly string[];
  /** Patterns of excluded tools that are switched on again. */
  readonly kept?: readonly string[];
  /** Undefined means all that are not excluded. */
  readonly only: readonly string[] | undefined;
}

const EXCLUDING_KEYS = ["excludeTools", "disabledTools", "disabled_tools"];
const INCLUDING_KEYS = ["includeTools", "enabled_tools", "tools"];
export const FILTER_KEYS = [...EXCLUDING_KEYS, ...INCLUDING_KEYS];

export function toolFilterOf(value: Members, { excluded, kept }: ClientEntry): ToolFilter {
  // Gemini CLI also takes "name(arguments)".
  const namesIn = (list: unknown) => textsOf(list).map((name) => name.replace(/\(.*/s, "").trim());
  const only = INCLUDING_KEYS.map((key) => value[key]).find(Array.isArray);
  return {
    excluded: [...excluded, ...EXCLUDING_KEYS.flatMap((key) => namesIn(value[key]))].filter(Boolean).toSorted(),
    kept,
    only: only === undefined || only.includes("*") ? undefined : namesIn(only).toSorted(),
  };
}

/** Its variables are then all written `${NAME}`. Throws if a file that it names cannot be read. */
export function inCommonForm(value: Members, { dialect, file }: ClientEntry): Members {
  const translate = { codex: fromCodex, gemini: fromGemini, opencode: fromOpencode, common: fromCommon }[dialect];
  const { type, transport, oauth, auth, scopes, ...rest } = translate(value, file);
  const given = type ?? transport;
  const settings = [oauth, auth].find(isRecord) ?? (oauth === true || scopes !== undefined ? {} : undefined);
  return {
    ...rest,
    type: given === "local" || given === "remote" ? undefined : given,
    oauth: settings && settings.enabled !== false ? oauthOf({ scopes, ...settings }) : undefined,
  };
}

function oauthOf(settings: Members): Members {
  const find = (pattern: RegExp) =>
    Object.entries(settings).find(([key, value]) => pattern.test(key) && value !== undefined)?.[1];
  return {
    clientId: find(/^client_?id$/i),
    clientSecret: find(/^client_?secret$/i),
    scope: textsOf(find(/^scopes?$/)).join(" ") || undefined,
    issuer: find(/^issuer$/),
    port: find(/^callback_?port$/i),
  };
}

/** `$NAME` means a variable as a whole value, or as a whole part of a path or URL. Elsewhere it may be in a password. */
const CAN_HAVE_VARIABLE = /^(?:Bearer |--[\w-]+=)?(?:[$/]|[\w+]+:\/\/)/;
const BARE_VARIABLE = /(?<=^|^Bearer |^--[\w-]+=|[:/])\$([A-Z_][A-Z\d_]*)(?=$|[:/@])/g;

function fromCommon(value: Members): Members {
  const braced = (text: string) => (CAN_HAVE_VARIABLE.test(text) ? text.replace(BARE_VARIABLE, "$${$1}") : text);
  // A script is left to its shell, which also has the entry's own variables.
  const isScript = (index: number) => /^-\w*c$/.test(textsOf(value.args)[index - 1] ?? "");
  const { args, ...rest } = value;
  const inArgs = (item: unknown, index: number) => (isScript(index) ? item : mapTexts(item, braced));
  return { ...mapMembers(rest, braced), args: Array.isArray(args) ? args.map(inArgs) : args };
}

/** Gemini CLI leaves a `$word` that is no variable as it is, so one in small letters counts only if it is set. */
function fromGemini(value: Members): Members {
  const braced = (whole: string, name: string) =>
    name === name.toUpperCase() || name in process.env ? `\${${name}}` : whole;
  return mapMembers(value, (text) => text.replace(/\$([A-Za-z_]\w*)/g, braced));
}

/** Codex reads no variable in a text. It has keys that name them. */
function fromCodex(value: Members): Members {
  const { env_vars, http_headers, env_http_headers, bearer_token_env_var, ...rest } = mapMembers(value, asLiteral);
  const reference = (name: string) => `\${${name}}`;
  if (rest.command !== undefined) {
    const names = [env_vars].flat().flatMap((item) => textsOf(isRecord(item) ? item.name : item));
    // Codex passes one on only if it is set.
    const passed = names.map((name) => [name, reference(name in process.env ? name : `${name}:-`)]);
    return { ...rest, env: { ...Object.fromEntries(passed), ...recordAt(rest, ["env"]) } };
  }
  const headers = {
    ...recordAt(http_headers, []),
    ...mapMembers(recordAt(env_http_headers, []), reference),
    ...(typeof bearer_token_env_var === "string" && { Authorization: `Bearer ${reference(bearer_token_env_var)}` }),
  };
  return { ...rest, headers };
}

function fromOpencode(value: Members, file: string): Members {
  const contentOf = (path: string) => readTextFile(resolve(dirname(file), path.replace(/^~(?=\/)/, homedir()))).trim();
  const { command, environment, ...rest } = mapMembers(value, (text) =>
    text.replace(/\{(env|file):([^}]+)\}|\$(?=\{)/g, (_, kind: string | undefined, name: string) => {
      if (kind === undefined) return asLiteral("${").slice(0, -1);
      return kind === "env" ? `\${${name}}` : asLiteral(contentOf(name));
    }),
  );
  if (!Array.isArray(command)) return { ...rest, ...(command !== undefined && { command, env: environment }) };
  return { ...rest, command: command[0], args: command.slice(1), env: environment };
}

function mapMembers(value: Members, change: (text: string) => string): Members {
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  return isRecord(value) ? mapMembers(value, change) : value;
}
