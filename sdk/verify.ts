/** `onceover/verify`: checks evidence offline. Nothing here needs Node, so it also runs in a browser. */
import type { Digests } from "./binding/digests.ts";
import { linesOf, type TextSource } from "./evidence/bundle/lines.ts";
import { verifyLines, type BundleOptions, type BundleVerification } from "./evidence/bundle/verify-bundle.ts";
import { digestsOfCall, type CallToDigest } from "./evidence/call.ts";
import type { CertificateKind } from "./evidence/certificate.ts";
import { portable } from "./evidence/primitives.ts";
import { verifyCertificate, type Verification, type VerifyOptions } from "./evidence/verify-certificate.ts";

export type { Digests } from "./binding/digests.ts";
export type { Listing } from "./evidence/bundle/listing.ts";
export type { BundleOptions, BundleVerification, ValidBundle } from "./evidence/bundle/verify-bundle.ts";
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

/**
 * Checks a tenant's whole log: every signature, the root, and then the promise itself. It reads `bundle` as it comes,
 * so a stream need not fit in memory. Bad evidence never throws; a stream that fails does.
 */
export async function verifyBundle(bundle: TextSource, options: BundleOptions): Promise<BundleVerification> {
  return verifyLines(linesOf(bundle), { ...options }, portable);
}

/** The four digests that bind a call. Throws `invalid_arguments` for a value that JSON cannot hold exactly. */
export function digestCall(call: CallToDigest): Digests {
  return digestsOfCall(call, portable.sha256);
}
