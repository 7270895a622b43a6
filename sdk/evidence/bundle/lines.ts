import { concatBytes } from "@noble/hashes/utils.js";
import { reject } from "../rejection.ts";

type Chunk = string | Uint8Array;

/** A whole text, or its pieces cut anywhere. Bytes are UTF-8 or UTF-16. */
export type TextSource = Chunk | Iterable<Chunk> | AsyncIterable<Chunk>;

/** Far above any certificate. It keeps a file with no line break from filling the memory. */
export const MAX_LINE_CHARACTERS = 32 * 1024 * 1024;
const PIECE = 64 * 1024;

/** The source's lines, a few at a time. A carriage return is left in: to JSON it is white space. */
export async function* linesOf(source: TextSource): AsyncGenerator<string[]> {
  let unfinished = "";
  for await (const text of decode(piecesOf(source))) {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    if (lines.length > 0) yield lines;
    if (unfinished.length > MAX_LINE_CHARACTERS) reject("malformed", "the line is too long to be a certificate");
  }
  if (unfinished !== "") yield [unfinished];
}

async function* piecesOf(source: TextSource): AsyncGenerator<Chunk> {
  if (isChunk(source)) source = [source];
  if (typeof source !== "object" || source === null || !(Symbol.iterator in source || Symbol.asyncIterator in source)) {
    reject("malformed", "a bundle is text, bytes or a stream of either");
  }
  for await (const chunk of source) {
    if (!isChunk(chunk)) reject("malformed", "a bundle is text, bytes or a stream of either");
    for (let at = 0; at < chunk.length; at += PIECE) {
      yield typeof chunk === "string" ? chunk.slice(at, at + PIECE) : chunk.subarray(at, at + PIECE);
    }
  }
}

function isChunk(value: unknown): value is Chunk {
  return typeof value === "string" || ArrayBuffer.isView(value);
}

async function* decode(pieces: AsyncIterable<Chunk>): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let head: Uint8Array = new Uint8Array();
  for await (const piece of pieces) {
    if (typeof piece === "string") {
      yield piece;
    } else if (decoder) {
      yield decoder.decode(piece, { stream: true });
    } else if ((head = concatBytes(head, piece)).length >= 2) {
      decoder = new TextDecoder(encodingOf(head));
      yield decoder.decode(head, { stream: true });
    }
  }
  yield decoder ? decoder.decode() : new TextDecoder().decode(head);
}

/** JSON starts with an ASCII character, so UTF-16 shows in two bytes even with no BOM. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  return (first === 0xfe && second === 0xff) || first === 0 ? "utf-16be" : "utf-8";
}
