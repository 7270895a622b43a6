import { z } from "zod";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import type { KeySet } from "../../sdk/evidence/certificate.ts";
import { readEvidence } from "../../sdk/evidence/envelope.ts";
import { isExtract } from "../../sdk/evidence/extract/format.ts";
import { checkExtract } from "../../sdk/evidence/extract/verify-extract.ts";
import type { InclusionProof } from "../../sdk/evidence/inclusion.ts";
import { verifyCertificate } from "../../sdk/evidence/verify-certificate.ts";
import { nodePrimitives } from "../../sdk/keys/node-primitives.ts";
import { ownTool } from "./tool.ts";

/** Whoever runs the tool chooses these. No argument can. */
export interface Verifier {
  readonly keys: () => KeySet;
  readonly tenant: string | undefined;
  readonly now: () => Date;
}

function claimsToBeExtract(text: string): boolean {
  try {
    return isExtract(readEvidence(text));
  } catch {
    return false;
  }
}

export const verifyEvidenceTool = ownTool({
  name: "verify_evidence",
  description:
    "Checks that an Onceover certificate is authentic and, if a call is given, that it is about exactly that call. " +
    "A BLOCK is as valid as an ALLOW: read `content` for what it says. It also takes an extract, the file of the calls " +
    "with one label, and then answers with `calls`. An extract cannot show that there was no other call.",
  input: z.strictObject({
    certificate: z.union([z.looseObject({}), z.string()]).describe("The certificate or extract, or its JSON text."),
    kind: z.enum(["mcp_approval", "mcp_execution", "mcp_outcome", "mcp_resolution", "trust_change"]).optional(),
    call: z
      .strictObject({ tool: z.string(), arguments: z.looseObject({}).optional(), server: z.string().optional() })
      .optional(),
    proof: z.looseObject({}).optional().describe("Its inclusion proof."),
    max_age_seconds: z.number().nonnegative().optional(),
  }),
  async read({ keys, tenant, now }: Verifier, { kind, call, proof, max_age_seconds: maxAge }, raw) {
    const certificate = raw.get("certificate");
    const options = {
      keys: keys(),
      now: now(),
      expectedTenant: tenant,
      expectedCall: call && {
        tool: call.tool,
        server: call.server,
        argumentsJson: raw.get("call")?.get("arguments")?.text,
      },
      maxAgeMs: maxAge === undefined ? undefined : maxAge * 1000,
      proof: proof as InclusionProof | undefined,
    };
    const text = certificate?.asString() ?? certificate?.text ?? "";
    // With an option that is for one certificate, an extract is refused as not being one.
    if ((kind ?? proof ?? maxAge) === undefined && claimsToBeExtract(text)) {
      return RawJson.trusted(JSON.stringify(await checkExtract(text, options, nodePrimitives)));
    }
    const verdict = await verifyCertificate(kind ?? "any", text, options, nodePrimitives);
    const said = verdict.valid
      ? { valid: true, reason: null, content_hash: verdict.contentHash, content: verdict.content, log: verdict.log }
      : verdict;
    return RawJson.trusted(JSON.stringify(said));
  },
});
