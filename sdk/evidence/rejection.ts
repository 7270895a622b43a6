/** Why evidence is not valid, in the order in which the checks run. */
export type InvalidReason =
  | "malformed"
  | "unsupported_version"
  | "kind_mismatch"
  | "content_hash_mismatch"
  | "unknown_key"
  | "key_revoked"
  | "bad_signature"
  | "tenant_mismatch"
  | "call_mismatch"
  | "stale"
  | "unknown_passkey"
  | "bad_assertion"
  | "passkey_required"
  | "log_mismatch"
  | "invariant_violated";

export interface Invalid {
  readonly valid: false;
  readonly reason: InvalidReason;
  /** For people. It may quote the evidence, so escape it like any other untrusted text. */
  readonly detail: string;
  /** In a bundle, the line at fault, counted from 1. */
  readonly line?: number;
}

/** Thrown by a failed check, and turned into an `Invalid` before it reaches a caller. */
export class Rejection extends Error {
  readonly reason: InvalidReason;

  constructor(reason: InvalidReason, detail: string) {
    super(detail);
    this.reason = reason;
  }
}

export function reject(reason: InvalidReason, detail: string): never {
  throw new Rejection(reason, detail);
}

/** The verdict for a failed check. Anything else is the caller's mistake or ours, and is thrown on. */
export function invalid(thrown: unknown, line?: number): Invalid {
  if (!(thrown instanceof Rejection)) throw thrown;
  return { valid: false, reason: thrown.reason, detail: thrown.message, ...(line === undefined ? {} : { line }) };
}

/** A value from the evidence, quoted and cut short for a `detail`. */
export function quoted(value: unknown): string {
  const text = value === undefined ? "missing" : JSON.stringify(value);
  return text.length > 120 ? `${text.slice(0, 120).toWellFormed()}…` : text;
}
