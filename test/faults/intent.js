import { createHash } from "node:crypto";
import canonicalize from "canonicalize";

/** A call's intent digest, worked out with none of the product's code. */
export function intentOf(tool, args) {
  const text = canonicalize({ kind: "intent", tool, arguments: args });
  return `sha256:${createHash("sha256").update(text).digest("hex")}`;
}
