/** A job's arguments and result between threads. A RawJson that both sides have crosses once, and then by its number. */
import { RawJson, type Outline } from "../json/raw-json.ts";

interface PackedJson {
  readonly rawJson: number;
  readonly text?: string;
  readonly outline?: Outline | undefined;
}

/** An argument may hold a RawJson, as an Answer does. Its functions stay behind, and anything deeper is left as it is. */
const DEPTH = 2;

export function packed(value: unknown, known: RawJson[], outlined = false): unknown {
  return mapped(value, DEPTH, (part): PackedJson | undefined => {
    if (!(part instanceof RawJson)) return undefined;
    if (known.includes(part)) return { rawJson: known.indexOf(part) };
    return { rawJson: known.push(part) - 1, text: part.text, outline: outlined ? part.outline() : undefined };
  });
}

export function unpacked(value: unknown, known: RawJson[]): unknown {
  return mapped(value, DEPTH, (part) => {
    if (!("rawJson" in part)) return undefined;
    const { rawJson, text, outline } = part as PackedJson;
    return text === undefined ? known[rawJson] : (known[rawJson] = RawJson.trusted(text, outline));
  });
}

function mapped(value: unknown, depth: number, replace: (part: object) => unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const replaced = replace(value);
  if (replaced !== undefined || depth === 0) return replaced ?? value;
  if (Array.isArray(value)) return value.map((item) => mapped(item, depth - 1, replace));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const data = Object.entries(value).filter(([, member]) => typeof member !== "function");
  return Object.fromEntries(data.map(([key, member]) => [key, mapped(member, depth - 1, replace)]));
}
