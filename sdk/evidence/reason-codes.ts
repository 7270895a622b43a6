import type { RejectionKind } from "./rejection-kinds.ts";

/** Why a call was blocked. docs/reason-codes.md explains each; later versions may add more. */
export type ReasonCode =
  | RejectionKind
  | "intent_digest_mismatch"
  | "schema_digest_mismatch"
  | "server_digest_mismatch"
  | "context_digest_mismatch"
  | "approval_required"
  | "approval_not_found"
  | "approval_denied"
  | "approval_expired"
  | "approval_revoked"
  | "approval_consumed"
  | "approval_invalid"
  | "policy_denied"
  | "policy_error"
  | "invalid_arguments"
  | "unknown_server"
  | "unknown_tool"
  | "review_required"
  | "export_blocked"
  | "grant_missing"
  | "outcome_unresolved"
  | "in_progress"
  | "already_executed"
  | "idempotency_key_reused"
  | "stopped"
  | "budget_exceeded"
  | "rate_limited"
  | "store_unavailable"
  | "upstream_unavailable";
