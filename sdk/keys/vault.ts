import { createCipheriv, createDecipheriv, createHmac, randomFillSync } from "node:crypto";

const FORMAT = 1;
const NONCE = 12;
const TAG = 16;

const nonces = Buffer.alloc(NONCE * 256);
let noncesUsed = nonces.length;

/** Drawn in bulk, since a call for twelve random bytes costs as much as one for thousands. Use it before the next. */
function newNonce(): Buffer {
  if (noncesUsed === nonces.length) {
    randomFillSync(nonces);
    noncesUsed = 0;
  }
  return nonces.subarray(noncesUsed, (noncesUsed += NONCE));
}

/** Encryption and keyed hashes, all derived from the deployment's secret and kept apart by a label. */
export class Vault {
  readonly #secret: Buffer;

  constructor(secret: Buffer) {
    this.#secret = secret;
  }

  /** HMAC-SHA-256, in hex. */
  keyedHash(purpose: string, text: string): string {
    return createHmac("sha256", this.#derive(`hash ${purpose}`))
      .update(text)
      .digest("hex");
  }

  /** AES-256-GCM under a key of the label's own, so that bytes moved to another row or owner do not open. */
  seal(label: string, text: string): Buffer {
    const nonce = newNonce();
    const cipher = createCipheriv("aes-256-gcm", this.#derive(`seal ${label}`), nonce);
    return Buffer.concat([Buffer.of(FORMAT), nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()]);
  }

  /** Undefined unless `seal` made these very bytes under this label. */
  open(label: string, sealed: Buffer | null): string | undefined {
    if (sealed === null || sealed[0] !== FORMAT || sealed.length < 1 + NONCE + TAG) return undefined;
    const decipher = createDecipheriv("aes-256-gcm", this.#derive(`seal ${label}`), sealed.subarray(1, 1 + NONCE));
    decipher.setAuthTag(sealed.subarray(-TAG));
    const text = decipher.update(sealed.subarray(1 + NONCE, -TAG));
    try {
      decipher.final();
    } catch {
      return undefined;
    }
    return text.toString();
  }

  #derive(label: string): Buffer {
    return createHmac("sha256", this.#secret).update(label).digest();
  }
}
