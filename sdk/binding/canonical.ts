import { InvalidArguments, messageOf } from "../errors.ts";
import { isJsonArray, isJsonObject, isPlainText, pointerOf, type Json, type JsonObject } from "./json.ts";
import { ExactNumber } from "./number.ts";

/** SHA-256 of a text's UTF-8 bytes, in lower-case hex. Node and browsers each pass in their own. */
export type Sha256 = (text: string) => string;

/** The RFC 8785 form. A member that is undefined is left out. Tests hold it to the `canonicalize` package, byte for byte. */
export function jcs(value: Json): string {
  try {
    return write(value);
  } catch (error) {
    throw new InvalidArguments(`no canonical form: ${messageOf(error)}`);
  }
}

function write(value: Json | undefined): string {
  if (typeof value === "string") return writeString(value);
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`${value} is not a JSON number`);
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  if (isJsonArray(value)) return `[${value.map(write).join(",")}]`;
  // An ExactNumber, or a date that YAML has read.
  if (typeof value.toJSON === "function") return write((value as ExactNumber).toJSON());
  const object = value as JsonObject;
  let text = "";
  for (const key of sorted(Object.keys(object))) {
    const member = object[key];
    if (member !== undefined) text += (text === "" ? openingOf(key).first : openingOf(key).later) + write(member);
  }
  return text === "" ? "{}" : `${text}}`;
}

const KEPT_KEYS = { count: 1000, length: 32 };
const openings = new Map<string, { readonly first: string; readonly later: string }>();

/** What comes before a member's value. The same few keys come up in every call. */
function openingOf(key: string): { readonly first: string; readonly later: string } {
  let opening = openings.get(key);
  if (opening) return opening;
  const written = writeString(key);
  opening = { first: `{${written}:`, later: `,${written}:` };
  if (key.length <= KEPT_KEYS.length && openings.size < KEPT_KEYS.count) openings.set(key, opening);
  return opening;
}

function writeString(text: string): string {
  if (isPlainText(text)) return `"${text}"`;
  if (!text.isWellFormed()) throw new Error("a string has a lone surrogate");
  return JSON.stringify(text);
}

/** By UTF-16 code units. For the few keys that most objects have, insertion is several times quicker than `sort`. */
function sorted(keys: string[]): string[] {
  if (keys.length > 24) return keys.sort();
  for (let next = 1; next < keys.length; next++) {
    const key = keys[next] as string;
    let at = next;
    for (; at > 0 && (keys[at - 1] as string) > key; at--) keys[at] = keys[at - 1] as string;
    keys[at] = key;
  }
  return keys;
}

/** `sha256:<hex>` of the object's RFC 8785 form, with `exact_numbers` added for each number that the form rounds. */
export function digestOf(object: JsonObject, sha256: Sha256): string {
  const exact = exactNumbers(object);
  const bound = exact.length === 0 ? object : { ...object, exact_numbers: Object.fromEntries(exact) };
  return `sha256:${sha256(jcs(bound))}`;
}

/** Each pointer repeats the keys above it, so a small text could otherwise ask for gigabytes of them. */
const MAX_POINTER_CHARACTERS = 32 * 1024 * 1024;

function exactNumbers(root: Json): [pointer: string, decimal: string][] {
  const found: [string, string][] = [];
  const path: (string | number)[] = [];
  let characters = 0;

  function visit(step: string | number, value: Json): void {
    if (typeof value !== "object" || value === null) return;
    path.push(step);
    if (value instanceof ExactNumber) {
      const pointer = pointerOf(path);
      characters += pointer.length;
      if (characters > MAX_POINTER_CHARACTERS) throw new InvalidArguments("too many numbers that a double cannot hold");
      found.push([pointer, value.decimal]);
    } else {
      descend(value);
    }
    path.pop();
  }

  function descend(value: Json): void {
    if (isJsonArray(value)) value.forEach((item, index) => visit(index, item));
    else if (isJsonObject(value)) for (const key of Object.keys(value)) visit(key, value[key] as Json);
  }

  descend(root);
  return found;
}
