/** TOML, which Codex's config and Gemini CLI's policies are written in. */
import { getStaticTOMLValue, ParseError, parseTOML, type AST } from "toml-eslint-parser";
import { ConfigError } from "../../../sdk/errors.ts";
import { hintFor, isRecord } from "../../config/document.ts";

/** No error quotes the text, which may hold a secret. */
export function tomlTree(name: string, text: string): AST.TOMLProgram {
  try {
    return parseTOML(text, { tomlVersion: "1.1" });
  } catch (error) {
    if (error instanceof RangeError) throw new ConfigError(`${name} nests too deeply`);
    if (!(error instanceof ParseError)) throw error;
    throw new ConfigError(
      `${name}:${error.lineNumber} is not valid TOML: ${error.message.toLowerCase()}${hintFor(text, error.lineNumber)}`,
    );
  }
}

export function tomlValue(name: string, text: string): unknown {
  return getStaticTOMLValue(tomlTree(name, text));
}

export function tomlKey(path: readonly string[]): string {
  return path.map((key) => (/^[\w-]+$/.test(key) ? key : tomlText(key))).join(".");
}

/** A value on one line. */
export function tomlText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(tomlText).join(", ")}]`;
  if (!isRecord(value)) return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  return `{ ${tomlPairs(value).join(", ")} }`;
}

export function tomlPairs(table: Record<string, unknown>): string[] {
  return Object.entries(table).map(([key, value]) => `${tomlKey([key])} = ${tomlText(value)}`);
}
