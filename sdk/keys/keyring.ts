import { createPrivateKey, createPublicKey, hash, sign, verify, type KeyObject } from "node:crypto";
import { jcs } from "../binding/canonical.ts";
import type { Json } from "../binding/json.ts";
import { CANON, contentSchema, SIGNATURE_PREFIX, signedText } from "../evidence/certificate.ts";
import type { Certificate, CertificateKind, Content, ContentOf, KeySet } from "../evidence/certificate.ts";
import type { KeyFile } from "./key-file.ts";
import { sha256 } from "./sha256.ts";
import { Vault } from "./vault.ts";

/** A certificate with the columns that store it. `body` is its RFC 8785 form. */
export interface Signed<Kind extends CertificateKind = CertificateKind> {
  readonly certificate: Certificate<Kind>;
  readonly content_hash: string;
  readonly body: Buffer;
}

interface SigningKey {
  readonly kid: string;
  readonly x: string;
  readonly privateKey: KeyObject;
  readonly publicKey: KeyObject;
}

/** The keys in `keyDir`. They are the only ones that this process trusts; the database has no say in it. */
export class Keyring {
  readonly deployment: string;
  readonly vault: Vault;
  readonly #keys: readonly SigningKey[];
  readonly #current: SigningKey;

  constructor(file: KeyFile) {
    this.deployment = file.deployment;
    this.vault = new Vault(Buffer.from(file.secret, "base64url"));
    this.#keys = file.signing.map(({ x, d }) => {
      const privateKey = createPrivateKey({ key: { kty: "OKP", crv: "Ed25519", x, d }, format: "jwk" });
      const kid = hash("sha256", jcs({ crv: "Ed25519", kty: "OKP", x }), "base64url");
      return { kid, x, privateKey, publicKey: createPublicKey(privateKey) };
    });
    this.#current = this.#keys.at(-1) as SigningKey;
  }

  get keyId(): string {
    return this.#current.kid;
  }

  keySet(): KeySet {
    return { keys: this.#keys.map(({ kid, x }) => ({ kty: "OKP", crv: "Ed25519", x, kid, alg: "EdDSA", use: "sig" })) };
  }

  /** `content.key_id` must be `keyId`. */
  sign<Kind extends CertificateKind>(content: ContentOf<Kind>): Signed<Kind> {
    const canonical = jcs(content as Json);
    const content_hash = `sha256:${sha256(canonical)}`;
    const bytes = sign(null, Buffer.from(signedText(content_hash)), this.#current.privateKey);
    const signature = SIGNATURE_PREFIX + bytes.toString("base64url");
    // The four keys are written in RFC 8785 order, which saves canonicalizing the content a second time.
    const body = `{"canon":"${CANON}","content":${canonical},"content_hash":"${content_hash}","signature":"${signature}"}`;
    return { certificate: { canon: CANON, content, content_hash, signature }, content_hash, body: Buffer.from(body) };
  }

  /** The content of a stored certificate, only if it has this hash and one of these keys signed it. */
  open(text: string, contentHash: string): Content | undefined {
    try {
      const { content, signature } = JSON.parse(text) as Certificate;
      const key = this.#keys.find(({ kid }) => kid === content.key_id);
      if (!key || contentHash !== `sha256:${sha256(jcs(content as Json))}`) return undefined;
      const bytes = Buffer.from(signature.slice(SIGNATURE_PREFIX.length), "base64url");
      const authentic = verify(null, Buffer.from(signedText(contentHash)), key.publicKey, bytes);
      return authentic ? contentSchema.parse(content) : undefined;
    } catch {
      return undefined;
    }
  }
}
