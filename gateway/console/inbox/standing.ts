/** What a person can do about a waiting call. This only marks and chooses calls: the kernel judges each vote. */
import type { Approver } from "../../../sdk/core/kernel.ts";
import { isExcluded, mayVote } from "../../../sdk/policy/quorum.ts";
import { approversInWords } from "../../../sdk/policy/user.ts";
import type { Terms } from "../../../sdk/policy/verdict.ts";
import type { Tally } from "../../../sdk/queries/tally.ts";
import type { ApprovalRow } from "../../../sdk/store/rows.ts";
import type { ReviewRoom } from "../../api/room.ts";

export type Standing = "approve" | "passkey" | "deny_only" | "voted" | "own" | "others";

/** Undefined if the request has been altered, or its rule no longer lets it be approved. */
export function termsOf(room: ReviewRoom, approval: ApprovalRow): Terms | undefined {
  const verdict = room.queries.shownRuling(approval)?.verdict;
  return verdict && "terms" in verdict ? verdict.terms : undefined;
}

export function standingOf(approver: Approver, terms: Terms | undefined, tally: Tally | undefined): Standing {
  if (!terms) return "deny_only";
  if (isExcluded(terms, approver.name)) return "own";
  if (!mayVote(terms, approver)) return "others";
  const counted = tally?.counted ?? [];
  if (counted.length < terms.quorum && counted.some((vote) => vote.approver === approver.name)) return "voted";
  return terms.requirePasskey ? "passkey" : "approve";
}

export function awaitsMe(standing: Standing): boolean {
  return standing === "approve" || standing === "passkey" || standing === "deny_only";
}

/** Why it takes more than this person's press, if it does. */
export function markOf(standing: Standing, terms: Terms | undefined): string | undefined {
  return {
    approve: undefined,
    passkey: "Needs a passkey",
    deny_only: "Can only be denied",
    voted: "Your vote is in",
    own: "Your own call",
    others: terms && `For ${approversInWords(terms)}`,
  }[standing];
}
