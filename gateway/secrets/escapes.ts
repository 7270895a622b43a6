/** Finds things in text through layers of JSON escapes, and says where they stand in the text as written. */

/** From `start` up to, and not including, `end`. */
export type Span = readonly [start: number, end: number];

const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
const SHORT: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

/** How many times JSON may have been put inside a string of other JSON. */
export const DEEPEST = 8;

/** What `find` finds in the text itself, and in what is left as each layer of escapes is taken off. */
export function spansAtAnyDepth(text: string, find: (text: string) => Span[], depth = DEEPEST): Span[] {
  const found = find(text);
  const decoded = depth > 0 ? unescaped(text) : text;
  if (decoded.length === text.length) return found;
  return found.concat(asWritten(text, spansAtAnyDepth(decoded, find, depth - 1)));
}

/** Takes off one layer. A backslash that starts no escape stays, since the text may be prose with JSON in it. */
export function unescaped(text: string): string {
  if (!text.includes("\\")) return text;
  try {
    // Many times faster, where the text is just the inside of a JSON string.
    if (text.length > 4096) return JSON.parse(`"${text}"`) as string;
  } catch {
    // It is not.
  }
  return text.replace(ESCAPE, (escape) => {
    if (escape.length === 6) return String.fromCharCode(Number.parseInt(escape.slice(2), 16));
    return SHORT[escape.charAt(1)] ?? escape.charAt(1);
  });
}

/** Moves spans of `unescaped(text)` to where they are in `text`. No span ends up cutting an escape in two. */
export function asWritten(text: string, spans: Span[]): Span[] {
  if (spans.length === 0) return spans;
  const escape = new RegExp(ESCAPE.source, "y");
  let next = text.indexOf("\\");
  let shift = 0;
  const moved = (position: number): number => {
    while (next >= 0 && next - shift < position) {
      escape.lastIndex = next;
      const length = escape.test(text) ? escape.lastIndex - next : 1;
      shift += length - 1;
      next = text.indexOf("\\", next + length);
    }
    return position + shift;
  };
  return merged(spans).map(([start, end]) => [moved(start), moved(end)]);
}

/** In order, with those that overlap joined, so that one secret cannot shield the rest of another. */
export function merged(spans: readonly Span[]): Span[] {
  const joined: [number, number][] = [];
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && start < last[1]) last[1] = Math.max(last[1], end);
    else joined.push([start, end]);
  }
  return joined;
}

export function replaced(text: string, spans: readonly Span[], replacement: string): string {
  let result = "";
  let at = 0;
  for (const [start, end] of merged(spans)) {
    result += text.slice(at, start) + replacement;
    at = end;
  }
  return result + text.slice(at);
}
