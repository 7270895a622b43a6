/**
 * C2SP signed notes: a text that ends in a newline, an empty line, then one line for each signature,
 * `— <key name> <base64 of a 4-byte key id and the signature>`. Signatures by unknown keys, such as a witness's, are
 * passed over.
 */
import { concatBytes } from "@noble/hashes/utils.js";
import { equalBytes, fromBase64, toBase64, utf8 } from "./encoding.ts";
import type { Hash } from "./primitives.ts";
import { reject } from "./rejection.ts";
import type { TrustedKey } from "./trusted-keys.ts";

const ED25519 = Uint8Array.of(1);
const ID_BYTES = 4;
const MAX_SIGNATURES = 100;
const MAX_NOTE_CHARACTERS = 1_000_000;

export interface NoteSigner {
  readonly publicKey: Uint8Array;
  sign(text: string): Uint8Array;
}

/** A note taken apart. Nothing in it is verified yet. */
export interface UnverifiedNote {
  readonly text: string;
  readonly signatures: readonly { readonly name: string; readonly id: Uint8Array; readonly bytes: Uint8Array }[];
}

function keyId(name: string, publicKey: Uint8Array, hash: Hash): Uint8Array {
  return hash(concatBytes(utf8(`${name}\n`), ED25519, publicKey)).subarray(0, ID_BYTES);
}

export function signNote(text: string, name: string, signer: NoteSigner, hash: Hash): string {
  return `${text}\n— ${name} ${toBase64(concatBytes(keyId(name, signer.publicKey, hash), signer.sign(text)))}\n`;
}

export function splitNote(note: string): UnverifiedNote {
  if (note.length > MAX_NOTE_CHARACTERS) reject("malformed", "the checkpoint is too long");
  if (!note.isWellFormed() || /[^\n -\uffff]/.test(note)) {
    reject("malformed", "the checkpoint holds a control character");
  }
  const gap = note.lastIndexOf("\n\n");
  if (gap === -1 || !note.endsWith("\n")) reject("malformed", "the checkpoint is not a signed note");
  const lines = note.slice(gap + 2, -1).split("\n");
  if (lines.length > MAX_SIGNATURES) reject("malformed", "the checkpoint has too many signatures");
  const signatures = lines.map((line) => {
    const [, name, encoded = ""] = /^— ([^\p{White_Space}+]+) (\S+)$/u.exec(line) ?? [];
    const bytes = fromBase64(encoded);
    if (name === undefined || !bytes || bytes.length <= ID_BYTES) {
      reject("malformed", "the checkpoint has a signature line that cannot be read");
    }
    return { name, id: bytes.subarray(0, ID_BYTES), bytes: bytes.subarray(ID_BYTES) };
  });
  return { text: note.slice(0, gap + 1), signatures };
}

/** The keys that signed the note under `name`: at least one, and none of them falsely. */
export async function signersOf(
  note: UnverifiedNote,
  name: string,
  keys: readonly TrustedKey[],
  hash: Hash,
): Promise<TrustedKey[]> {
  const signers = [];
  for (const key of keys) {
    const id = keyId(name, key.publicKey, hash);
    for (const signature of note.signatures) {
      if (signature.name !== name || !equalBytes(signature.id, id)) continue;
      if (!(await key.verify(utf8(note.text), signature.bytes))) {
        reject("bad_signature", `the checkpoint's signature was not made by key ${key.kid}`);
      }
      signers.push(key);
    }
  }
  if (signers.length === 0) reject("unknown_key", "none of the keys given signed the checkpoint");
  return signers;
}
