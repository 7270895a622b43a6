import { readMessages } from "../message.ts";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const MAX_ENVELOPE = 4096;

/**
 * Finds which request an oversized message answers, in constant memory. It keeps the outermost level, with every
 * object and array inside it emptied, so an `id` within the result is never taken for the message's own.
 */
export class Envelope {
  readonly #kept: number[] = [];
  #depth = 0;
  #inString = false;
  #escaped = false;

  feed(bytes: Buffer): void {
    for (let at = 0; at < bytes.length && this.#kept.length <= MAX_ENVELOPE; at++) {
      const byte = bytes[at] ?? 0;
      const before = this.#depth;
      if (this.#escaped) this.#escaped = false;
      else if (byte === QUOTE) this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = byte === BACKSLASH;
      else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.#depth++;
      else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) this.#depth--;
      if (before <= 1 || this.#depth <= 1) this.#kept.push(byte);
    }
  }

  /** Undefined unless the message is certainly a response with that id. */
  answers(): number | undefined {
    if (this.#kept.length > MAX_ENVELOPE) return undefined;
    const [message] = readMessages(Buffer.from(this.#kept).toString());
    return message?.kind === "response" ? message.id : undefined;
  }
}
