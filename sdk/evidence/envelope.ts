/**
 * The checks that make a certificate authentic. Only the envelope's shape is judged before the hash and the signature,
 * so an edited value is reported as an edit, whatever it was changed to.
 */
import { jcs, type Sha256 } from "../binding/canonical.ts";
import { isJsonArray, isJsonObject, type Json, type JsonObject } from "../binding/json.ts";
import { ExactNumber } from "../binding/number.ts";
import { writeJson } from "../binding/raw-json.ts";
import { readJson } from "../binding/read-json.ts";
import { snapshot } from "../binding/snapshot.ts";
import { InvalidArguments } from "../errors.ts";
import { CANON, contentSchema, SIGNATURE_PREFIX, signedText } from "./certificate.ts";
import type { CertificateKind, Content } from "./certificate.ts";
import { fromBase64Url, utf8 } from "./encoding.ts";
import { quoted, reject } from "./rejection.ts";
import type { TrustedKey } from "./trusted-keys.ts";

export interface Envelope {
  readonly canon: string;
  readonly content: JsonObject;
  readonly canonicalContent: string;
  readonly contentHash: string;
  readonly signature: string;
}

/** A private copy of evidence given as JSON text or as a value, so that nothing can change between two checks. */
export function readEvidence(evidence: unknown): Json {
  try {
    const text = typeof evidence === "string" ? evidence : writeJson(snapshot(evidence, "the evidence"));
    return readJson(text.startsWith("\uFEFF") ? text.slice(1) : text);
  } catch (error) {
    return reject("malformed", `it is not strict JSON${error instanceof InvalidArguments ? `: ${error.message}` : ""}`);
  }
}

export function openEnvelope(certificate: Json | undefined): Envelope {
  if (!isJsonObject(certificate)) reject("malformed", "a certificate is a JSON object");
  if ("extract" in certificate) reject("malformed", "it is an extract: check it with verify-evidence or verifyExtract");
  const { canon, content, content_hash: contentHash, signature } = certificate;
  if (typeof canon !== "string" || typeof contentHash !== "string" || typeof signature !== "string") {
    reject("malformed", "a certificate has the strings canon, content_hash and signature");
  }
  if (!isJsonObject(content)) reject("malformed", "a certificate has the object content");
  if (Object.keys(certificate).length !== 4) reject("malformed", "it has members that no signature covers");
  return { canon, content, canonicalContent: jcs(content), contentHash, signature };
}

export function checkVersion({ canon, content }: Envelope): void {
  if (canon !== CANON) reject("unsupported_version", `canon is ${quoted(canon)}, not "${CANON}"`);
  if (content.version !== 1) reject("unsupported_version", `version is ${quoted(content.version)}, not 1`);
}

export function checkKind({ content }: Envelope, kind: CertificateKind | "any"): void {
  if (kind === "any" || content.kind === kind) return;
  reject("kind_mismatch", `its kind is ${quoted(content.kind)}, not ${quoted(kind)}`);
}

export function checkContentHash({ content, canonicalContent, contentHash }: Envelope, sha256: Sha256): void {
  if (contentHash === `sha256:${sha256(canonicalContent)}` && !holdsRoundedNumber(content)) return;
  reject("content_hash_mismatch", "the content is not what was hashed and signed");
}

/** Digits that the canonical form drops would be an edit that the hash cannot see. */
function holdsRoundedNumber(value: Json): boolean {
  if (isJsonArray(value)) return value.some(holdsRoundedNumber);
  return isJsonObject(value) ? Object.values(value).some(holdsRoundedNumber) : value instanceof ExactNumber;
}

export async function checkSignature({ contentHash, signature }: Envelope, key: TrustedKey): Promise<void> {
  const bytes = signature.startsWith(SIGNATURE_PREFIX) && fromBase64Url(signature.slice(SIGNATURE_PREFIX.length));
  if (bytes && (await key.verify(utf8(signedText(contentHash)), bytes))) return;
  reject("bad_signature", `the signature was not made by key ${key.kid}`);
}

/** The whole content, typed. Members that this version does not know are kept, since they are signed too. */
export function readContent({ content, canonicalContent }: Envelope): Content {
  const issue = contentSchema.safeParse(content).error?.issues[0];
  if (issue) reject("malformed", `content.${issue.path.join(".")} is signed, but not understood: ${issue.message}`);
  return JSON.parse(canonicalContent) as Content;
}

export function checkTenant(tenantId: string, expected: string | undefined): void {
  if (expected === undefined || tenantId === expected) return;
  reject("tenant_mismatch", `it belongs to tenant ${quoted(tenantId)}, not ${quoted(expected)}`);
}

/** The RFC 8785 form of the whole certificate, which is its leaf in the log. */
export function leafOf({ canon, canonicalContent, contentHash, signature }: Envelope): string {
  const rest = `"content_hash":${JSON.stringify(contentHash)},"signature":${JSON.stringify(signature)}`;
  return `{"canon":${JSON.stringify(canon)},"content":${canonicalContent},${rest}}`;
}
