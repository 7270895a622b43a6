/**
 * Keeps copies of large messages out of `malloc`. glibc serves blocks of up to 32 MiB from heaps that shrink only at their
 * ends, so one small block that outlives a burst of large ones keeps the memory of them all. V8 maps a buffer that has a
 * `maxByteLength` by itself, and its pages go back to the system with it.
 */
import { endianness } from "node:os";
import { deserialize } from "node:v8";

/** A smaller block leaves little behind. */
const SMALLEST = 1024 * 1024;
/** glibc maps a larger one anyway. */
const LARGEST = 32 * 1024 * 1024;

/** V8's serialization format, which later versions go on reading: its version, a tag, and a size in groups of 7 bits. */
const VERSION = [0xff, 15];
const TAGS = { latin1: 0x22, utf16le: 0x63 };
const HEAD = 8;

/** `Buffer.alloc`. */
export function allocateAnySize(size: number): Buffer {
  return size < SMALLEST ? Buffer.alloc(size) : Buffer.from(new ArrayBuffer(size, { maxByteLength: size }), 0, size);
}

/**
 * Carries the large parts of one thread's messages to the other, which `postMessage` would copy through `malloc`. Each
 * message overwrites the last, since new pages take longer than the copy. What is small or does not fit stays as it is.
 */
export class Tray {
  readonly #memory = new SharedArrayBuffer(LARGEST, { maxByteLength: LARGEST });
  #used = 0;

  /** Only once the other thread has taken all of the last message. */
  clear(): void {
    this.#used = 0;
  }

  putBytes(bytes: Uint8Array): Uint8Array {
    const place = bytes.length >= SMALLEST && this.#reserve(bytes.length);
    if (!place) return bytes;
    place.set(bytes);
    return place;
  }

  /** As `v8.serialize` would, but for its use of `malloc`. `Buffer.toString` also uses that, for these two encodings. */
  putText(text: string): string | DataView {
    if (text.length < SMALLEST || text.length > LARGEST) return text;
    const encoding = /[^\0-\xff]/.test(text) ? "utf16le" : "latin1";
    // V8 keeps the text of its last match alive, so another follows.
    /./.test(" ");
    const size = Buffer.byteLength(text, encoding);
    const place = this.#reserve(HEAD + size);
    if (!place) return text;
    place.set([...VERSION, TAGS[encoding], ...[0, 7, 14, 21].map((bits) => 0x80 | ((size >> bits) & 0x7f)), 0]);
    place.write(text, HEAD, encoding);
    if (encoding === "utf16le" && endianness() === "BE") place.subarray(HEAD).swap16();
    return new DataView(this.#memory, place.byteOffset, place.length);
  }

  #reserve(size: number): Buffer | undefined {
    const start = this.#used + (this.#used % 2);
    if (start + size > LARGEST) return undefined;
    this.#used = start + size;
    return Buffer.from(this.#memory, start, size);
  }
}

export function takeText(put: string | DataView): string {
  return typeof put === "string" ? put : (deserialize(put) as string);
}

export function takeBytes(put: Uint8Array): Uint8Array {
  if (!(put.buffer instanceof SharedArrayBuffer)) return put;
  const bytes = allocateAnySize(put.length);
  bytes.set(put);
  return bytes;
}
