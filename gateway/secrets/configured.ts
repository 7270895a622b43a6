/** Which values of a config are secrets. docs/secrets.md has the same rules as a table. */
import type { Path } from "../../sdk/policy/problems.ts";
import {
  credentialsInUrl,
  isCommonWord,
  isCredentialName,
  isPlain,
  isSurelyPath,
  isSettingName,
  looksRandom,
} from "./looks.ts";
import { SHORTEST_SECRET } from "./secrets.ts";

/** What one `${NAME}` took from the environment. */
export interface Filling {
  readonly path: Path;
  readonly name: string;
  readonly value: string;
}

/** A text of the config, and where it stands. */
export interface Placed {
  readonly path: Path;
  readonly value: string;
}

const SHORTEST_VARIABLE = 8;
const SHORTEST_LINE = 16;
const HANDED_OVER = new Set<unknown>(["command", "args", "env", "url", "headers", "oauth", "databases"]);
/** In these sections a key is a name that the operator chose, or a label, and never says that its value is secret. */
const NAMES_ONLY = new Set<unknown>(["rules", "export", "contracts", "redact", "sandbox", "credentials"]);

/** `config` has its `${…}` filled in. One secret may come several times: whole, and as the parts that can leak alone. */
export function configuredSecrets(config: unknown, fillings: readonly Filling[]): Placed[] {
  const texts = textsOf(config);
  const written = texts.flatMap((text, index) => placed(text.path, credentialsIn(text, texts[index - 1])));
  const filled = fillings.filter(isSecretFilling).flatMap(({ path, value }) => placed(path, partsOf(value)));
  return [...written, ...filled];
}

export function textsOf(value: unknown, path: Path = []): Placed[] {
  if (typeof value === "string") return [{ path, value }];
  if (Array.isArray(value)) return value.flatMap((item, index) => textsOf(item, [...path, index]));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) => textsOf(member, [...path, key]));
}

/** Whether a server is given the value at this path. */
export function isHandedOver(path: Path): boolean {
  return path[0] === "mcpServers" && HANDED_OVER.has(path[2]);
}

function placed(path: Path, values: readonly string[]): Placed[] {
  const fit = values.filter((value) => value.length >= SHORTEST_SECRET && !isCommonWord(value));
  return [...new Set(fit)].map((value) => ({ path, value }));
}

function isSecretFilling({ path, name, value }: Filling): boolean {
  if (value.length < SHORTEST_VARIABLE || isSurelyPath(value)) return false;
  const key = String(path.at(-1));
  if (isCredentialName(name)) return true;
  // Of the URL's pieces only the password is secret, and that is found in the whole.
  if (path[0] === "database" && !value.includes("://")) return false;
  const carriesSecrets =
    path[2] === "oauth" ? key === "clientSecret" : isHandedOver(path) || key === "database" || key === "url";
  if (!carriesSecrets || isPlain(value)) return false;
  const isSetting = isSettingName(name) || isSettingName(key);
  return !isSetting || looksRandom(value) || credentialsInUrl(value).length > 0;
}

/** What is a credential by where it stands, whether it was written out or filled in. */
function credentialsIn({ path, value }: Placed, before: Placed | undefined): string[] {
  if (NAMES_ONLY.has(path[0] === "mcpServers" ? path[2] : path[0])) return [];
  const key = path.at(-1);
  if (typeof key === "string") {
    // Only a child is ever given the path of a credential in place of the credential.
    const isNamed = path[2] !== "databases" && isCredentialName(key) && !(path[2] === "env" && isSurelyPath(value));
    return isNamed ? partsOf(value) : credentialsWithin(value);
  }
  if (path[2] !== "args") return [];
  const flag = before?.path[2] === "args" && /^--?[\w-]+$/.test(before.value) ? before.value : "";
  const [, name = flag, given = value] = /^([\w-]+)(?:=|: ?(?!\/\/))(.*)$/s.exec(value) ?? [];
  // After a flag such as --no-auth comes something else altogether.
  const isNamed = isCredentialName(name) && !/^--no-|auth$/.test(name) && !given.startsWith("-") && !isPlain(given);
  return isNamed ? partsOf(given) : credentialsWithin(given);
}

function partsOf(secret: string): string[] {
  const [, scheme = "", token = secret.trim()] = /^(Bearer|Basic|Token|Bot|ApiKey) +(\S+)\s*$/i.exec(secret) ?? [];
  const basic = /^basic$/i.test(scheme)
    ? [
        Buffer.from(token, "base64")
          .toString()
          .replace(/^[^:]*:?/, ""),
      ]
    : [];
  // A server's stderr is logged line by line, and a key may be shown with other line ends.
  const lines = token.includes("\n") ? token.split(/\r?\n/).filter(isKeyLine) : [];
  return [token, ...basic, ...lines, ...credentialsWithin(token)];
}

function isKeyLine(line: string): boolean {
  return line.length >= SHORTEST_LINE && /^[\w+/=]+$/.test(line);
}

/** The credentials inside a URL, or inside JSON such as a service account's key file. */
function credentialsWithin(value: string): string[] {
  if (!value.startsWith("{")) return credentialsInUrl(value);
  try {
    return textsOf(JSON.parse(value)).flatMap((text) => credentialsIn(text, undefined));
  } catch {
    return [];
  }
}
