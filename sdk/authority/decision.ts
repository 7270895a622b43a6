import type { Certificate } from "../evidence/certificate.ts";
import type { ReasonCode } from "../evidence/reason-codes.ts";
import type { Execution } from "../store/rows.ts";

/** The call is committed, and its holder may send it once, until `notAfter`. */
export interface Allowed {
  readonly kind: "allowed";
  readonly execution: Execution;
  /** What to send. Under an approval it is the stored text that the approver saw. */
  readonly argumentsJson: string;
  readonly certificate: Certificate<"mcp_execution">;
  /** By the store's clock. */
  readonly notAfter: number;
}

/** An identical call is running or has run, and this caller shares its result. */
export interface Joined {
  readonly kind: "joined";
  readonly executionId: string;
}

export interface Reason {
  readonly code: ReasonCode;
  /** One sentence for the caller. It quotes no argument. */
  readonly message: string;
  /** Milliseconds after which the same call could pass. */
  readonly retryAfter?: number;
  /** Of a denial: the approval of the edited call that a person put in its place. */
  readonly replacedBy?: string;
}

/** Nothing was sent. A pending call can still be approved. */
export interface Stopped {
  readonly kind: "pending" | "blocked";
  readonly reasons: readonly Reason[];
  readonly approvalId: string | null;
  /** The earlier execution that stands in the way, if one does. */
  readonly executionId: string | null;
  readonly certificate: Certificate<"mcp_execution">;
  /** False when the certificate is signed and is not in the database. */
  readonly stored: boolean;
}

export type Decision = Allowed | Joined | Stopped;
