/** Cuts secrets out of text and JSON. Every other byte stays as it was written. */
import { endOfString } from "../../sdk/binding/json.ts";
import { asWritten, replaced, spansAtAnyDepth, unescaped, type Span } from "./escapes.ts";

export const REDACTED = "[REDACTED]";

/** One secret, or one form of credential. */
export interface Needle {
  /** Letters, digits, `_` and `-` that every match holds. JSON can hide those only in a `\u` escape. */
  readonly anchor: string;
  find(text: string): Span[];
}

/** However deep an anchor's character is escaped, the outermost text has one of these. No usual encoder writes any. */
const HIDES_ANCHOR = /\\u00(?:2[dD]|3\d|[4-7][\da-fA-F])/;

export function needleFor(secret: string): Needle {
  return {
    anchor: secret.split(/[^\w-]+/).reduce((longest, run) => (run.length > longest.length ? run : longest)),
    find(text) {
      const spans: Span[] = [];
      for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
        spans.push([at, at + secret.length]);
      }
      return spans;
    },
  };
}

export function redactText(text: string, needles: readonly Needle[]): string {
  const find = finderFor(text, needles);
  return find ? replaced(text, spansAtAnyDepth(text, find), REDACTED) : text;
}

/** `json` must be well formed, and stays so. Only strings are looked into, keys included, so no number changes. */
export function redactJson(json: string, needles: readonly Needle[]): string {
  const find = finderFor(json, needles);
  if (!find) return json;
  const spans: Span[] = [];
  for (let open = json.indexOf('"'); open >= 0;) {
    const after = endOfString(json, open);
    const written = json.slice(open + 1, after - 1);
    for (const [start, end] of asWritten(written, spansAtAnyDepth(unescaped(written), find))) {
      spans.push([open + 1 + start, open + 1 + end]);
    }
    open = json.indexOf('"', after);
  }
  return spans.length === 0 ? json : replaced(json, spans, REDACTED);
}

/** Undefined when no needle can be in the text. Nearly every message ends here, with nothing decoded or copied. */
function finderFor(text: string, needles: readonly Needle[]): ((text: string) => Span[]) | undefined {
  if (needles.length === 0) return undefined;
  const possible = HIDES_ANCHOR.test(text) ? needles : needles.filter(({ anchor }) => text.includes(anchor));
  return possible.length === 0 ? undefined : (part) => possible.flatMap((needle) => needle.find(part));
}
