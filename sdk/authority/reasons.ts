/** Why a call may not run, in the words that its caller gets. */
import { differingDigests, type DigestName, type Digests } from "../binding/digests.ts";
import type { Verdict } from "../policy/verdict.ts";
import type { Earlier } from "../store/read-standing.ts";
import type { ApprovalStatus } from "../store/rows.ts";
import type { StopScope } from "../store/stops.ts";
import type { Reason } from "./decision.ts";

export const AWAITING: Reason = { code: "approval_required", message: "A person has to approve this call." };
export const NOT_FOUND: Reason = { code: "approval_not_found", message: "This agent has no approval with that id." };
export const IN_PROGRESS: Reason = { code: "in_progress", message: "An identical call is still running." };
export const ALREADY_EXECUTED: Reason = { code: "already_executed", message: "This call has already run." };
export const STORE_UNAVAILABLE: Reason = {
  code: "store_unavailable",
  message: "The database did not answer, and no call runs unrecorded.",
};
export const KEY_REUSED: Reason = {
  code: "idempotency_key_reused",
  message: "This idempotency key was used for a different call.",
};
export const GRANT_INVALID: Reason = {
  code: "approval_invalid",
  message: "The stored approval does not match its signature. Tell an administrator.",
};
export const VOTES_SHORT: Reason = {
  code: "approval_required",
  message: "The rules have changed, and this approval's votes no longer satisfy them.",
};

export const NOT_FRESH: Reason = {
  code: "approval_required",
  message: "Since this approval was asked for, its key was used or its budget spent, so the call needs a new one.",
};

export function tooManyPending(limit: number): Reason {
  const message = `This agent already has ${limit} calls waiting for approval (limits.pendingApprovals).`;
  return { code: "rate_limited", message };
}

export function denied(note: string | null): Reason {
  const message = `A person denied this call.${note ? ` Their note: ${JSON.stringify(note)}` : ""}`;
  return { code: "approval_denied", message };
}

export function replaced(replacedBy: string, note: string | null): Reason {
  const theirs = note ? ` Their note: ${JSON.stringify(note)}` : "";
  const message = `A person denied this call and put an edited one in its place, as approval ${replacedBy}.${theirs}`;
  return { code: "approval_denied", message, replacedBy };
}

export function stopped(scope: StopScope): Reason {
  const what = scope === "all" ? "all calls" : `this ${scope}`;
  return { code: "stopped", message: `An administrator has stopped ${what}.` };
}

export function fenced(fence: Earlier): Reason {
  if (fence.resolution !== null) return ALREADY_EXECUTED;
  const message = "The same call was sent before and may have run. It stays blocked until a person resolves that.";
  return { code: "outcome_unresolved", message };
}

export function policyReasons(verdict: Verdict): Reason[] {
  const rule = JSON.stringify(verdict.rule);
  if (verdict.action === "deny") return [{ code: "policy_denied", message: `Rule ${rule} denies this call.` }];
  if (verdict.action !== "error") return [];
  return [{ code: "policy_error", message: `Rule ${rule} could not be evaluated: ${verdict.message}` }];
}

const DIFFERENCES: Record<DigestName, string> = {
  intent: "The tool or its arguments differ from what was approved.",
  schema: "The tool's definition differs from the one that was approved.",
  server: "The server, or its settings, differ from those that were approved.",
  context: "The session or context differs from the one that was approved.",
};

export function mismatches(approved: Digests, presented: Digests): Reason[] {
  return differingDigests(approved, presented).map((name) => ({
    code: `${name}_digest_mismatch`,
    message: DIFFERENCES[name],
  }));
}

/** Why an approval can never be spent again. An open one gives no reason. */
export function statusReasons(status: ApprovalStatus, note: string | null): Reason[] {
  switch (status) {
    case "pending":
    case "approved":
    case "allowed":
      return [];
    case "consumed":
      return [{ code: "approval_consumed", message: "This approval has already been used." }];
    case "denied":
      return [denied(note)];
    case "revoked": {
      const why = note ? ` Their note: ${JSON.stringify(note)}` : "";
      return [{ code: "approval_revoked", message: `This approval was revoked.${why}` }];
    }
    case "expired":
      return [{ code: "approval_expired", message: "The approval expired before it was used. Nobody denied it." }];
  }
}
