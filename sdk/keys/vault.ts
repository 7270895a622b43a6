import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { allocateAnySize } from "../worker/mapped-memory.ts";
import { offloaded } from "../worker/offload.ts";

/** Sealed bytes start with one of these. All but the first are followed by their secret's number, in two bytes. */
const FIRST_SECRET = 1;
const LATER_SECRET = 2;
/** Bytes that an older secret sealed, encrypted once more. */
const WRAPPED = 3;
const NONCE = 12;
const TAG = 16;
const SLICE = 1024 * 1024;

/**
 * Encryption and keyed hashes, kept apart by a name. The newest secret encrypts. Keyed hashes are stored and certified,
 * so they always come from the first.
 */
export class Vault {
  readonly #secret: Buffer;
  /** Those that rotations have added, oldest first. Their numbers start at 2. */
  #later: readonly Buffer[] = [];
  readonly #lookForNewer: () => unknown;

  /** `lookForNewer` is called for bytes under a secret that is not known yet, since another replica may have it first. */
  constructor(secret: Buffer, lookForNewer: () => unknown = () => {}) {
    this.#secret = secret;
    this.#lookForNewer = lookForNewer;
  }

  /** The number of the secret that encrypts. */
  get newest(): number {
    return this.#later.length + 1;
  }

  /** False, with nothing changed, if this would drop a secret that may have encrypted something. */
  adopt(later: readonly Buffer[]): boolean {
    const keepsAll = this.#later.every((secret, at) => later[at]?.equals(secret));
    if (keepsAll) this.#later = later;
    return keepsAll;
  }

  /** A secret for one purpose, from which nothing else that is derived here can be learned. */
  secretFor(purpose: string): Buffer {
    return this.#derive(`secret ${purpose}`);
  }

  /** HMAC-SHA-256, in hex. */
  keyedHash(purpose: string, text: string): string {
    return createHmac("sha256", this.#derive(`hash ${purpose}`))
      .update(text)
      .digest("hex");
  }

  /** For a proof that is short-lived and never stored. After a rotation, a thief of the old secret cannot make one. */
  newestKeyedHash(purpose: string, text: string): string {
    return createHmac("sha256", this.#newestKey(`hash ${purpose}`))
      .update(text)
      .digest("hex");
  }

  /** AES-256-GCM under a key derived from the name, so that bytes moved to another row or owner do not open. */
  seal(name: string, text: string): Buffer {
    return encrypt(this.#newestKey(`seal ${name}`), this.#header(), text);
  }

  /** The same for `start + text`, in the worker thread if it is large. The thread is given the key for this one name. */
  async sealAnySize(name: string, start: string, text: string): Promise<Uint8Array> {
    return offloadedEncrypt(text, this.#newestKey(`seal ${name}`), this.#header(), start, text);
  }

  /** Undefined unless `seal` made these very bytes under this name. */
  open(name: string, sealed: Buffer | null): string | undefined {
    const wrapKey = sealed?.[0] === WRAPPED && this.#openingKey("wrap", sealed);
    const inner = wrapKey ? decryptBytes(wrapKey, sealed) : sealed;
    const key = inner && this.#openingKey(`seal ${name}`, inner);
    return key ? decrypt(key, inner) : undefined;
  }

  /** For bytes that prove who someone is. After a rotation, a thief of the old secret cannot make them. */
  openIfNewest(name: string, sealed: Buffer | null): string | undefined {
    return !sealed || sealed[0] === WRAPPED || this.isUnderOlderSecret(sealed) ? undefined : this.open(name, sealed);
  }

  /** `open`, in the worker thread if it is large. */
  async openAnySize(name: string, sealed: Buffer | null): Promise<string | undefined> {
    const inner = sealed && (await this.#unwrapped(sealed));
    const key = inner && this.#openingKey(`seal ${name}`, inner);
    return key ? offloadedDecrypt(inner, key, inner) : undefined;
  }

  /** The first three bytes are enough. */
  isUnderOlderSecret(sealed: Uint8Array): boolean {
    return (headerOf(sealed)?.number ?? Infinity) < this.newest;
  }

  /**
   * Puts sealed bytes under the newest secret as well, in place of any earlier wrapping. They open as before, so this
   * needs no name. Undefined if they are damaged.
   */
  async wrap(sealed: Uint8Array): Promise<Uint8Array | undefined> {
    const inner = await this.#unwrapped(sealed);
    return inner && offloadedEncrypt(inner, this.#newestKey("wrap"), this.#header(WRAPPED), inner);
  }

  openJson(name: string, sealed: Buffer | null): unknown {
    const text = this.open(name, sealed);
    return text === undefined ? undefined : JSON.parse(text);
  }

  async #unwrapped(sealed: Uint8Array): Promise<Uint8Array | undefined> {
    if (sealed[0] !== WRAPPED) return sealed;
    const key = this.#openingKey("wrap", sealed);
    return key && offloadedDecryptBytes(sealed, key, sealed);
  }

  #header(format = LATER_SECRET): number[] {
    return this.newest === 1 ? [FIRST_SECRET] : [format, this.newest >> 8, this.newest & 255];
  }

  #newestKey(name: string): Buffer {
    return this.#derive(name, this.#later.at(-1));
  }

  #openingKey(name: string, sealed: Uint8Array): Buffer | undefined {
    const number = headerOf(sealed)?.number ?? 0;
    if (number > this.newest) this.#lookForNewer();
    const secret = number === 1 ? this.#secret : this.#later[number - 2];
    return secret && this.#derive(name, secret);
  }

  #derive(name: string, secret = this.#secret): Buffer {
    return createHmac("sha256", secret).update(name).digest();
  }
}

/** The number of the secret that sealed these bytes, and how many of them say so. */
function headerOf([format, high = 0, low = 0]: Uint8Array): { number: number; length: number } | undefined {
  if (format === FIRST_SECRET) return { number: 1, length: 1 };
  const number = 256 * high + low;
  return (format === LATER_SECRET || format === WRAPPED) && number > 1 ? { number, length: 3 } : undefined;
}

/** In place and in slices, so that a large text takes its own size again and no more. */
export function encrypt(key: Uint8Array, header: readonly number[], ...parts: (string | Uint8Array)[]): Buffer {
  const nonce = randomBytes(NONCE);
  const cipher = createCipheriv("aes-256-gcm", key, nonce);
  const start = header.length + NONCE;
  const sealed = allocateAnySize(parts.reduce((sum, part) => sum + Buffer.byteLength(part), start + TAG));
  sealed.set(header);
  sealed.set(nonce, header.length);
  let end = start;
  for (const part of parts) {
    if (typeof part === "string") end += sealed.write(part, end);
    else {
      sealed.set(part, end);
      end += part.length;
    }
  }
  for (let at = start; at < end; at += SLICE)
    sealed.set(cipher.update(sealed.subarray(at, Math.min(at + SLICE, end))), at);
  cipher.final();
  sealed.set(cipher.getAuthTag(), end);
  return sealed;
}

export function decrypt(key: Uint8Array, sealed: Uint8Array): string | undefined {
  return decryptBytes(key, sealed)?.toString();
}

export function decryptBytes(key: Uint8Array, sealed: Uint8Array): Buffer | undefined {
  const skip = headerOf(sealed)?.length;
  if (skip === undefined || sealed.length < skip + NONCE + TAG) return undefined;
  const decipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(skip, skip + NONCE));
  decipher.setAuthTag(sealed.subarray(-TAG));
  const body = sealed.subarray(skip + NONCE, -TAG);
  const bytes = allocateAnySize(body.length);
  for (let at = 0; at < body.length; at += SLICE) bytes.set(decipher.update(body.subarray(at, at + SLICE)), at);
  try {
    decipher.final();
  } catch {
    return undefined;
  }
  return bytes;
}

const offloadedEncrypt = offloaded(import.meta.url, encrypt);
const offloadedDecryptBytes = offloaded(import.meta.url, decryptBytes);
const offloadedDecrypt = offloaded(import.meta.url, decrypt);
