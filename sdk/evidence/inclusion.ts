import { z } from "zod";
import { checkCheckpointKey, openCheckpoint, type Checkpoint } from "./checkpoint.ts";
import { fromBase64 } from "./encoding.ts";
import { leafOf, readEvidence, type Envelope } from "./envelope.ts";
import { leafHash, provesInclusion } from "./merkle.ts";
import type { Hash } from "./primitives.ts";
import { quoted, reject } from "./rejection.ts";
import type { TrustedKeys } from "./trusted-keys.ts";

/** Where a certificate stands in its log: its index, the RFC 6962 audit path in base64, and a signed checkpoint. */
export interface InclusionProof {
  readonly index: number;
  readonly hashes: readonly string[];
  readonly checkpoint: string;
}

const proofSchema = z.object({ index: z.int().nonnegative(), hashes: z.array(z.string()), checkpoint: z.string() });

export interface Inclusion {
  readonly index: number;
  readonly checkpoint: Checkpoint;
}

export async function checkInclusion(
  envelope: Envelope,
  given: unknown,
  keys: TrustedKeys,
  hash: Hash,
): Promise<Inclusion> {
  const proof = proofSchema.safeParse(readEvidence(given)).data;
  if (!proof) reject("malformed", "a proof has index, hashes and checkpoint");
  const checkpoint = await openCheckpoint(proof.checkpoint, keys, hash);
  checkCheckpointKey(checkpoint);
  const path = proof.hashes.map((text) => fromBase64(text) ?? reject("malformed", "a proof's hashes are base64"));
  if (checkpoint.tenantId !== envelope.content.tenant_id) {
    reject("log_mismatch", `the checkpoint is of tenant ${quoted(checkpoint.tenantId)}'s log`);
  }
  if (!provesInclusion(leafHash(leafOf(envelope), hash), proof.index, checkpoint, path, hash)) {
    reject("log_mismatch", "the proof does not lead from this certificate to the checkpoint");
  }
  return { index: proof.index, checkpoint };
}
