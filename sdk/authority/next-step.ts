/** The lifecycle rules, as one pure function from what is known about a call to what is done with it. */
import type { Verdict } from "../policy/verdict.ts";
import type { Earlier, Standing } from "../store/read-standing.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Reason } from "./decision.ts";
import * as why from "./reasons.ts";

export type Permit = Extract<Verdict, { action: "allow" | "approve" }>;
type Approval = NonNullable<Standing["approval"]>;

/** How the caller came by the approval that `Standing` was read for. */
export type Claim =
  /** It names none: the open one for this call, if any, is used. */
  | "none"
  /** It names one: use that or block. */
  | "named"
  /** It asks for the stored call to be run, or for its result. */
  | "resumed"
  /** It has been waiting for that one. */
  | "awaited";

export interface Situation {
  readonly call: CallColumns;
  readonly objections?: readonly Reason[] | undefined;
  readonly verdict: Verdict;
  readonly standing: Standing;
  /** What its business key or its budget puts in its way. */
  readonly obstacles: readonly Reason[];
  /** An allowance stands in for the person that its rule asks for. */
  readonly covered: boolean;
  readonly claim: Claim;
  readonly runBy: "gateway" | "caller";
  readonly maxPending: number;
}

export type Step =
  | { readonly do: "block"; readonly reasons: readonly Reason[]; readonly obstacle?: string | undefined }
  | { readonly do: "join"; readonly executionId: string }
  | { readonly do: "free_slot"; readonly executionId: string }
  | { readonly do: "expire" }
  | { readonly do: "wait_again"; readonly approval: Approval }
  | { readonly do: "ask"; readonly permit: Permit }
  | { readonly do: "wait"; readonly approval: Approval }
  | { readonly do: "spend"; readonly approval: Approval; readonly permit: Permit }
  | { readonly do: "start"; readonly permit: Permit };

export function nextStep(situation: Situation): Step {
  const { verdict, standing, claim } = situation;
  const { approval, holder } = standing;
  const refusals = refusalsOf(situation);

  const shared = refusals.length === 0 ? executionToShare(situation) : undefined;
  if (shared) return { do: "join", executionId: shared.id };

  const reasons = distinct([...refusals, ...obstaclesOf(situation)]);
  if (reasons.length > 0 || verdict.action === "deny" || verdict.action === "error") {
    return { do: "block", reasons, obstacle: (standing.fence ?? standing.keyed ?? holder ?? standing.consumer)?.id };
  }

  // Nothing was shared and nothing blocks, so the holder is a result that nobody came back for in time.
  if (holder) return { do: "free_slot", executionId: holder.id };
  if (approval?.status === "approved") return { do: "spend", approval, permit: verdict };
  if (verdict.action === "allow" && (claim === "none" || claim === "awaited")) return { do: "start", permit: verdict };
  if (situation.covered) return { do: "start", permit: verdict };
  if (approval?.status === "allowed") return { do: "wait_again", approval };
  if (approval?.status === "pending") return { do: "wait", approval };
  if (approval) return { do: "expire" };
  if (standing.pending < situation.maxPending) return { do: "ask", permit: verdict };
  return { do: "block", reasons: [why.tooManyPending(situation.maxPending)] };
}

/** What is wrong with the request itself. Such a caller is not even shown an earlier result. */
function refusalsOf({ call, objections = [], verdict, standing: { approval, keyed }, claim }: Situation): Reason[] {
  const reasons = [...objections, ...why.policyReasons(verdict)];
  if (claim !== "none") reasons.push(...(approval ? why.mismatches(approval.digests, call.digests) : [why.NOT_FOUND]));
  if (keyed && keyed.call_key !== call.call_key) reasons.push(why.KEY_REUSED);
  return reasons;
}

/** The execution whose result this caller gets in place of one of its own. */
function executionToShare({ standing, claim, runBy }: Situation): Earlier | undefined {
  const { approval, keyed, consumer, holder } = standing;
  if (runBy === "caller") return undefined;
  if (keyed) return canReplay(keyed) ? keyed : undefined;
  if (consumer) {
    if (consumer.run_by === "caller") return undefined;
    if (claim === "awaited" || isLive(consumer)) return consumer;
    return claim === "resumed" && canReplay(consumer) ? consumer : undefined;
  }
  if (claim !== "none" && approval && why.statusReasons(approval.status, null).length > 0) return undefined;
  return holder?.run_by === "gateway" && isLive(holder) ? holder : undefined;
}

function isLive(execution: Earlier): boolean {
  return execution.outcome === "DISPATCHED" || execution.undelivered;
}

function canReplay(execution: Earlier): boolean {
  if (execution.run_by === "caller") return false;
  if (execution.outcome === "OUTCOME_UNKNOWN" && execution.repeatable && execution.resolution === null) return true;
  return execution.has_answer || execution.outcome === "DISPATCHED" || execution.outcome === "NOT_DISPATCHED";
}

/** What earlier calls and people's decisions have put in this call's way. */
function obstaclesOf({ call, standing, obstacles, claim }: Situation): Reason[] {
  const { approval, denial, fence, keyed, holder } = standing;
  const reasons =
    claim !== "none" && approval ? why.statusReasons(approval.status, approval.note?.toString() ?? null) : [];
  if (denial?.replaced_by) reasons.unshift(why.replaced(denial.replaced_by, denial.note));
  if (denial) reasons.push(why.denied(denial.note));
  if (standing.stop) reasons.push(why.stopped(standing.stop));
  if (fence) reasons.push(why.fenced(fence));
  if (holder?.outcome === "DISPATCHED") reasons.push(why.IN_PROGRESS);
  if (holder?.undelivered) reasons.push(why.ALREADY_EXECUTED);
  if (keyed?.call_key === call.call_key) reasons.push(keyReason(keyed));
  return [...reasons, ...obstacles];
}

function keyReason(keyed: Earlier): Reason {
  if (keyed.outcome === "DISPATCHED") return why.IN_PROGRESS;
  return keyed.outcome === "OUTCOME_UNKNOWN" ? why.fenced(keyed) : why.ALREADY_EXECUTED;
}

function distinct(reasons: readonly Reason[]): Reason[] {
  return reasons.filter((reason, index) => reasons.findIndex(({ code }) => code === reason.code) === index);
}
