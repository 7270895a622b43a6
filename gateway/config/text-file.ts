import { closeSync, openSync, readSync } from "node:fs";
import { codeOf, ConfigError, messageOf } from "../../sdk/errors.ts";

const DEFAULT_MAX_BYTES = 64 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EISDIR: "it is a folder, not a file",
  EACCES: "permission is denied",
  EPERM: "permission is denied",
};

/**
 * A file's text however an editor or shell saved it: UTF-8 or UTF-16, with or without a BOM. Line ends become `\n`.
 * Throws a ConfigError with the code `unreadable_file`.
 */
export function readTextFile(path: string, maxBytes = DEFAULT_MAX_BYTES): string {
  try {
    return decodeText(readAtMost(path, maxBytes));
  } catch (error) {
    const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
    throw new ConfigError(`cannot read ${path}: ${reason}`, "unreadable_file");
  }
}

/** Reads by chunks, since a pipe has no size to ask for. */
function readAtMost(path: string, maxBytes: number): Buffer {
  const descriptor = openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    for (let total = 0; total <= maxBytes;) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      const length = readSync(descriptor, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      total += length;
    }
    throw new Error(`it is larger than ${maxBytes} bytes`);
  } finally {
    closeSync(descriptor);
  }
}

function decodeText(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const before = new TextDecoder(encoding).decode(bytes).split("\uFFFD", 1).join("");
    throw new Error(`line ${before.split("\n").length} is not valid ${encoding.toUpperCase()}; save the file as UTF-8`);
  }
  if (text.includes("\0")) throw new Error("it is not UTF-8 or UTF-16 text (it holds NUL); save the file as UTF-8");
  return text.replace(/^\uFEFF+/, "").replace(/\r\r\n|\r\n?/g, "\n");
}

/** UTF-8 text has no zero byte, and in UTF-16 every ASCII character has one, always on the same side. */
function encodingOf(bytes: Buffer): "utf-8" | "utf-16le" | "utf-16be" {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  const sample = bytes.subarray(0, 4096);
  const zeros = (side: number) => sample.filter((byte, index) => byte === 0 && index % 2 === side).length;
  const [even, odd] = [zeros(0), zeros(1)];
  // A stray NUL in UTF-8 must not turn the whole file into other characters.
  if (Math.max(even, odd) * 16 <= sample.length) return "utf-8";
  return odd > even ? "utf-16le" : "utf-16be";
}
