import { randomBytes } from "node:crypto";
import { dispatchDigest } from "../evidence/blinding.ts";
import { sha256 } from "./sha256.ts";

/** An ALLOW holds the digest, and only the request that the gateway sends has the secret. */
export function newDispatchSecret(): { secret: string; digest: string } {
  const secret = randomBytes(32).toString("base64url");
  return { secret, digest: dispatchDigest(secret, sha256) };
}
