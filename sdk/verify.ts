/** `onceover/verify`: checks evidence offline. Nothing here needs Node, so it also runs in a browser. */
import type { Digests } from "./binding/digests.ts";
import { digestsOfCall, type CallToDigest } from "./evidence/call.ts";
import type { CertificateKind } from "./evidence/certificate.ts";
import { portable } from "./evidence/primitives.ts";
import { verifyCertificate, type Verification, type VerifyOptions } from "./evidence/verify-certificate.ts";

export type { Digests } from "./binding/digests.ts";
export type { CallContext, CallToDigest, ExpectedCall } from "./evidence/call.ts";
export type { Certificate, CertificateKind, Content, ContentOf, KeySet, PublicKey } from "./evidence/certificate.ts";
export type { InclusionProof } from "./evidence/inclusion.ts";
export type { Invalid, InvalidReason } from "./evidence/rejection.ts";
export type { ValidCertificate, Verification, VerifyOptions } from "./evidence/verify-certificate.ts";

/**
 * Checks one certificate, given as an object or as JSON text. Bad evidence never throws: it is `valid: false`.
 * Valid means authentic, and a BLOCK is as valid as an ALLOW: read `content` for what it says.
 */
export async function verifyEvidence<Kind extends CertificateKind = CertificateKind>(
  kind: Kind | "any",
  certificate: unknown,
  options: VerifyOptions,
): Promise<Verification<Kind>> {
  return verifyCertificate(kind, certificate, { ...options, now: options?.now ?? new Date() }, portable);
}

/** The four digests that bind a call. Throws `invalid_arguments` for a value that JSON cannot hold exactly. */
export function digestCall(call: CallToDigest): Digests {
  return digestsOfCall(call, portable.sha256);
}
