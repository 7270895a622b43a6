/** Changes to a settings file, as data: so they can be shown, made in JSON or TOML, and taken back. */
import { isDeepStrictEqual } from "node:util";
import { parse } from "jsonc-parser";
import { ConfigError } from "../../../sdk/errors.ts";
import { isRecord } from "../../config/document.ts";
import { valueAt } from "../init/client-file.ts";
import { tomlValue } from "../init/toml.ts";
import { editJson } from "./edit-json.ts";
import { editToml } from "./edit-toml.ts";

type Path = readonly string[];

export type Edit =
  | { readonly kind: "set"; readonly path: Path; readonly value: unknown }
  | { readonly kind: "delete"; readonly path: Path }
  /** Of an item in the list at `path`. It is added at the end, unless `first`. */
  | { readonly kind: "add" | "drop"; readonly path: Path; readonly value: unknown; readonly first?: boolean };

/** Edits that make sense only together, such as those of one server. */
export type Change = readonly Edit[];

const isToml = (file: string) => /\.toml$/i.test(file);

/** As plain JSON data, so that two values compare by what they hold. */
export function valueOf(file: string, text: string): unknown {
  const value: unknown = isToml(file) ? tomlValue(file, text) : parse(text, [], { allowTrailingComma: true });
  return JSON.parse(JSON.stringify(value ?? {}));
}

export function holds(root: unknown, edit: Edit): boolean {
  const present = valueAt(root, edit.path);
  if (edit.kind === "delete") return present === undefined;
  if (edit.kind === "set") return isDeepStrictEqual(present, edit.value);
  const isListed = Array.isArray(present) && present.some((item) => isDeepStrictEqual(item, edit.value));
  return isListed === (edit.kind === "add");
}

/** Only the edited values are written anew. Throws unless the result reads as exactly the edited data. */
export function edited(file: string, text: string, edits: readonly Edit[]): string {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  let [result, expected] = [text, valueOf(file, text)];
  for (const edit of edits) {
    if (holds(expected, edit)) continue;
    expected = applied(file, expected, edit);
    result = isToml(file) ? editToml(file, result, edit.path, expected, eol) : editJson(result, edit, eol);
  }
  if (!isSameData(valueOf(file, result), expected))
    throw new ConfigError(`${file} is laid out in a way that cannot be edited safely, so it was left alone`);
  return result;
}

/** TOML has no way to write some empty tables, so those do not count. */
export function isSameData(one: unknown, other: unknown): boolean {
  const filled = (value: unknown): unknown => {
    if (!isRecord(value)) return value;
    const members = Object.entries(value).map(([key, item]) => [key, filled(item)] as const);
    const kept = members.filter(([, item]) => item !== undefined);
    return kept.length === 0 ? undefined : Object.fromEntries(kept);
  };
  return isDeepStrictEqual(filled(one), filled(other));
}

function applied(file: string, value: unknown, edit: Edit, depth = 0): unknown {
  const refuse = (kind: string): never => {
    throw new ConfigError(`${file}: ${edit.path.slice(0, depth).join(".") || "the whole of it"} must be ${kind}`);
  };
  const key = edit.path[depth];
  if (key !== undefined) {
    const members = value === undefined ? {} : isRecord(value) ? value : refuse("a map of keys and values");
    return { ...members, [key]: applied(file, valueAt(members, [key]), edit, depth + 1) };
  }
  if (edit.kind === "delete") return undefined;
  if (edit.kind === "set") return edit.value;
  const items: unknown[] = value === undefined ? [] : Array.isArray(value) ? value : refuse("a list");
  const at = items.findLastIndex((item) => isDeepStrictEqual(item, edit.value));
  return edit.kind === "add"
    ? items.toSpliced(edit.first ? 0 : items.length, 0, edit.value)
    : items.filter((_, index) => index !== at);
}
