import { isJsonObject, type Json } from "../../../sdk/binding/json.ts";
import { RawJson } from "../../../sdk/binding/raw-json.ts";
import { ConfigError } from "../../../sdk/errors.ts";
import { MAX_LINE_CHARACTERS } from "../../../sdk/evidence/bundle/lines.ts";
import { verifyLines, type BundleVerification } from "../../../sdk/evidence/bundle/verify-bundle.ts";
import { readEvidence } from "../../../sdk/evidence/envelope.ts";
import type { InclusionProof } from "../../../sdk/evidence/inclusion.ts";
import { invalid, reject } from "../../../sdk/evidence/rejection.ts";
import { verifyCertificate, type Verification } from "../../../sdk/evidence/verify-certificate.ts";
import { nodePrimitives } from "../../../sdk/keys/node-primitives.ts";
import { duration } from "../../../sdk/policy/duration.ts";
import { openEvidence } from "./evidence-file.ts";
import { readCallFile, readCheckpointFile, readKeysFile, readPasskeysFile } from "./side-files.ts";

export interface CheckOptions {
  readonly keys: string;
  readonly tenant?: string;
  readonly call?: string;
  readonly since?: string;
  readonly maxAge?: string;
  readonly passkeys?: string;
  readonly requirePasskey?: true | readonly string[];
}

export async function checkFile(file: string, options: CheckOptions): Promise<Verification | BundleVerification> {
  if (options.requirePasskey && options.passkeys === undefined) wrongUsage("--require-passkey needs --passkeys");
  const expected = {
    keys: readKeysFile(options.keys),
    expectedTenant: options.tenant,
    expectedCall: options.call === undefined ? undefined : readCallFile(options.call),
    passkeys: options.passkeys === undefined ? undefined : readPasskeysFile(options.passkeys),
    requirePasskey: options.requirePasskey,
  };
  const since = options.since === undefined ? undefined : readCheckpointFile(options.since);
  const maxAgeMs = options.maxAge === undefined ? undefined : duration.safeParse(options.maxAge).data;
  if (options.maxAge !== undefined && maxAgeMs === undefined) wrongUsage("--max-age takes a time such as 90s or 15m");

  try {
    const { isBundle, lines } = await openEvidence(file);
    if (isBundle) {
      if (maxAgeMs !== undefined) wrongUsage("--max-age is for one certificate: for a bundle, use --since");
      return await verifyLines(lines, { ...expected, since }, nodePrimitives);
    }
    if (since !== undefined) wrongUsage(`--since is for a bundle, and ${file} is not one`);
    const text = await wholeText(lines);
    const { certificate, proof } = splitProof(text, readEvidence(text));
    return await verifyCertificate(
      "any",
      certificate,
      { ...expected, proof, maxAgeMs, now: new Date() },
      nodePrimitives,
    );
  } catch (thrown) {
    return invalid(thrown);
  }
}

function wrongUsage(message: string): never {
  throw new ConfigError(message, "wrong_usage");
}

async function wholeText(batches: AsyncIterable<readonly string[]>): Promise<string> {
  let text = "";
  for await (const lines of batches) {
    text += `${lines.join("\n")}\n`;
    if (text.length > MAX_LINE_CHARACTERS) reject("malformed", "it is no bundle, and too long to be a certificate");
  }
  return text.replace(/^\uFEFF/, "");
}

/** A proof from the API holds its certificate. The verifier checks the proof's shape. */
function splitProof(text: string, document: Json): { certificate: string; proof?: InclusionProof } {
  if (!isJsonObject(document) || !isJsonObject(document.certificate)) return { certificate: text };
  const { index, hashes, checkpoint } = document;
  const certificate = RawJson.parse(text).get("certificate")?.text ?? "";
  return { certificate, proof: { index, hashes, checkpoint } as InclusionProof };
}
