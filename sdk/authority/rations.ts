/** How a rule's `once` and `budget` bear on a call. This only reads: the dispatch commit is what reserves, and decides races. */
import type { Verdict } from "../policy/verdict.ts";
import { readUsage, type Attempt, type Reservation } from "../store/read-rations.ts";
import { readStanding, type Standing } from "../store/read-standing.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import { keyOf } from "./call.ts";
import { instant } from "./certify.ts";
import type { Reason } from "./decision.ts";
import { IN_PROGRESS } from "./reasons.ts";
import { openRequest, type Concerns } from "./stored-request.ts";

/** A call's standing, with what its key and its budget add to it. */
export interface Position {
  /** An `allow` has become an `approve` if the key is used or the budget spent. */
  readonly verdict: Verdict;
  readonly standing: Standing;
  readonly obstacles: readonly Reason[];
  /** What an approver has to be shown. */
  readonly concerns?: Concerns;
  readonly reservation?: Reservation;
}

export function isRationed(verdict: Verdict): verdict is Extract<Verdict, { terms: unknown }> {
  return "terms" in verdict && (verdict.once !== undefined || verdict.budget !== undefined);
}

/** A key belongs to a tool, whichever rule or agent meets it, so that a small and a large refund of one payment share it. */
export function onceKeyOf({ keyring }: Authority, call: CallColumns, verdict: Verdict | undefined): string | null {
  const key = verdict && isRationed(verdict) ? verdict.once?.key : undefined;
  if (key === undefined) return null;
  return keyring.vault.keyedHash("once", JSON.stringify([call.tenant_id, call.server_identity, call.tool, key]));
}

export async function readPosition(
  authority: Authority,
  call: CallColumns,
  verdict: Verdict,
  approvalId: string | undefined,
  idempotencyKey: string | null,
): Promise<Position> {
  const { database, clock } = authority.store;
  const standingNow = (): Promise<Standing> =>
    readStanding(database, call, approvalId, idempotencyKey, verdict.action === "approve");
  if (!isRationed(verdict)) return { verdict, standing: await standingNow(), obstacles: [] };

  const { once, budget, rule } = verdict;
  const wanted = {
    once_key: onceKeyOf(authority, call, verdict),
    budget_key: budget ? keyOf(call.tenant_id, rule, budget.by, budget.by === "agent" ? call.principal_id : "") : null,
    budget_amount: budget?.amount ?? null,
    budget_max: budget?.max ?? null,
    budget_since: budget ? instant(clock.now() - budget.per) : null,
  };
  // In this order, so that an identical call which has just started is found, and joined, in the standing.
  const usage = await readUsage(database, call.principal_id, wanted, once ? instant(clock.now() - once.for) : null);
  const standing = await standingNow();

  const { attempt, fits } = usage;
  const spent = `Rule ${JSON.stringify(rule)} has a budget of ${budget?.max}, of which ${usage.spent} is spent, and this call does not fit.`;
  const obstacles: Reason[] = [];
  if (attempt?.outcome === "DISPATCHED")
    obstacles.push({ ...IN_PROGRESS, message: "A call with the same key is still running." });
  if (!fits && budget?.over === "deny") obstacles.push({ code: "budget_exceeded", message: spent });
  const repeat =
    attempt && `A call with the same key was sent before, as execution ${attempt.id}. ${endingOf(attempt)}`;
  const says = [repeat, !fits && spent].filter((sentence) => typeof sentence === "string");

  // A request that is open stays the call's only way to run, or a later approval of it could run it a second time.
  const needsPerson =
    says.length > 0 || standing.approval?.status === "pending" || standing.approval?.status === "allowed";
  const granted = standing.approval?.status === "approved" ? standing.approval : undefined;
  const mayGoOver = budget?.over === "approve" && granted && openRequest(authority, granted)?.over_budget;
  return {
    verdict: needsPerson ? { ...verdict, action: "approve" } : verdict,
    standing: { ...standing, fence: standing.fence ?? usage.fence, denial: standing.denial ?? usage.denial },
    obstacles,
    concerns: {
      earlier_execution_id: attempt?.id ?? null,
      earlier_did_not_run: attempt?.resolution === "not_executed" && !answeredLate(attempt),
      over_budget: !fits && budget?.over === "approve",
      concerns: says,
    },
    reservation: {
      once_attempt: once ? usage.attempts + 1 : null,
      ...wanted,
      budget_max: mayGoOver ? null : wanted.budget_max,
    },
  };
}

function answeredLate({ late_outcome: late }: Attempt): boolean {
  return late === "SUCCEEDED" || late === "FAILED";
}

function endingOf(attempt: Attempt): string {
  if (answeredLate(attempt)) return `It ran: its answer came late, and it ${attempt.late_outcome}.`;
  if (attempt.resolution) return `A person found that it ${attempt.resolution === "executed" ? "ran" : "did not run"}.`;
  if (attempt.outcome === "DISPATCHED") return "It is still running.";
  return attempt.outcome === "OUTCOME_UNKNOWN" ? "It may have run." : `It ${attempt.outcome}.`;
}

/**
 * Whether those who granted this approval were told what holds now: the latest attempt with its key, and that the call
 * goes over its budget. If not, it is not a fresh one.
 */
export function showedLatest(authority: Authority, { standing: { approval }, concerns: now }: Position): boolean {
  if (!now || (now.earlier_execution_id === null && !now.over_budget)) return true;
  const shown = approval && openRequest(authority, approval);
  if (!shown || (now.over_budget && !shown.over_budget)) return false;
  if (now.earlier_execution_id === null) return true;
  return (
    shown.earlier_execution_id === now.earlier_execution_id && (now.earlier_did_not_run || !shown.earlier_did_not_run)
  );
}
