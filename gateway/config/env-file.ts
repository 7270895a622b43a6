/** The dotenv format: `NAME=value` lines, with comments, `export` and quotes. */
import { ConfigError } from "../../sdk/errors.ts";
import { readTextFile } from "./text-file.ts";

const BLANK = /[ \t]*(?:#.*)?(?:\n|$)/y;
const NAME = /[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=[ \t]*/y;
const QUOTED = /'([^']*)'|"((?:[^"\\]|\\[^])*)"/y;
const BARE = /(?!["'])(?:[^\n#]|(?<![ \t])#)*/y;
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r" };

/** A line that cannot be read is an error, since skipping it would lose a secret without a word. */
export function readEnvFile(path: string): Map<string, string> {
  const text = readTextFile(path, 1024 * 1024);
  const values = new Map<string, string>();
  let at = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    at += match?.[0].length ?? 0;
    return match;
  };
  const fail = (problem: string): never => {
    throw new ConfigError(`${path}:${text.slice(0, at).split("\n").length} ${problem}`);
  };

  while (at < text.length) {
    if (take(BLANK)) continue;
    const name = take(NAME)?.[1] ?? fail("is not NAME=value");
    const [, single, double] = take(QUOTED) ?? [];
    const unescaped = double?.replace(/\\([nr"\\$`])/g, (_, char: string) => ESCAPES[char] ?? char);
    values.set(name, single ?? unescaped ?? take(BARE)?.[0].trim() ?? fail("has a quote that never closes"));
    if (!take(BLANK)) fail("has text after the closing quote");
  }
  return values;
}

/** A line that `readEnvFile` reads back as exactly this value. */
export function envLine(name: string, value: string): string {
  if (/^[\w.,:/@+=-]*$/.test(value)) return `${name}=${value}`;
  if (!/['\r\n]/.test(value)) return `${name}='${value}'`;
  return `${name}="${value
    .replace(/["\\$`]/g, "\\$&")
    .replaceAll("\n", "\\n")
    .replaceAll("\r", "\\r")}"`;
}
