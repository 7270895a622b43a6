/**
 * Approving with changes: ask for the edited call, deny the original, and only then vote. Each step is the ordinary
 * one, with all its checks. If one fails, what is left behind has no vote, so the two calls are never both granted.
 */
import type { BoundCall } from "../core/call.ts";
import type { Approver, Kernel } from "../core/kernel.ts";
import { policyReasons } from "../policy/reasons.ts";
import { unsealRequest } from "../core/request.ts";
import { ruleAgain, ruleOn } from "../core/ruling.ts";
import { approve, requireVoter, wrongStatus } from "../core/vote.ts";
import { Conflict, Forbidden } from "../errors.ts";
import { isExcluded, mayVote } from "../policy/quorum.ts";
import { approversInWords } from "../policy/user.ts";
import { mayRun, type MayRun } from "../policy/verdict.ts";
import { findApproval, type ApprovalRecord } from "../store/read-approvals.ts";
import type { Authority } from "./authority.ts";
import { close, requireCloser } from "./deny.ts";
import { requireReader } from "./readers.ts";
import { givenIn } from "./state.ts";
import { bindStored } from "./stored-call.ts";
import { approverSubmission, askAsApprover, errorFor } from "./submit.ts";

const REFUSED = "the edited call cannot be asked for";

export interface Edit {
  readonly original: ApprovalRecord;
  readonly originalJson: string;
  /** The same agent, session, server and tool definition as the original, with other arguments. */
  readonly call: BoundCall;
}

/** Binds the edited call, if this person may deny the original. It changes nothing. */
export async function bindEdit(kernel: Kernel, approver: Approver, id: string, argumentsJson: string): Promise<Edit> {
  const original = await findApproval(kernel, { tenant: approver.tenant }, id);
  if (original.status !== "pending") throw wrongStatus(original, "pending can be changed");
  const request = unsealRequest(kernel, original);
  if (!request) throw new Conflict("approval_invalid", "the stored request has been altered; deny it");
  const { verdict } = ruleAgain(kernel, original, request);
  if (mayRun(verdict)) {
    if (isExcluded(verdict.terms, approver.name)) requireVoter(approver, verdict);
    requireCloser(approver, "denial", original, verdict);
  }
  requireReader(kernel, approver, original);
  const call = {
    ...bindStored(kernel, original, request, argumentsJson),
    stateSource: { given: givenIn(request.state) },
  };
  if (call.columns.digests.intent === original.digests.intent) {
    throw new Conflict("nothing_changed", "these are the arguments that the agent sent; approve its request instead");
  }
  return { original, originalJson: request.arguments_json, call };
}

/** Throws if these arguments could never run, or this person may not approve them. It changes nothing. */
export async function checkEdit(kernel: Kernel, approver: Approver, call: BoundCall): Promise<MayRun> {
  const { verdict } = ruleOn(kernel, call);
  if (!mayRun(verdict)) throw errorFor(policyReasons(verdict), REFUSED);
  if (!mayVote(verdict.terms, approver) && !isExcluded(verdict.terms, approver.name)) {
    const others = approversInWords(verdict.terms);
    throw new Forbidden(
      "not_an_approver",
      `the edited call falls under rule "${verdict.rule}", which is approved by ${others}`,
    );
  }
  const submission = approverSubmission(approver, call, { kind: "ask" });
  const refusal = (await kernel.checks.onArrival(kernel, submission, verdict)) ?? kernel.checks.beforeAsking(call);
  if (refusal) throw errorFor([refusal], REFUSED);
  return requireVoter(approver, verdict);
}

/** Gives the id of the edited call's request. `wasReviewed` says that the person has been shown it, with its warnings. */
export async function approveEdit(
  authority: Authority,
  approver: Approver,
  { original, call }: Edit,
  note: string | undefined,
  wasReviewed = false,
): Promise<string> {
  const { approvalId, created } = await askAsApprover(
    authority,
    approverSubmission(approver, call, { kind: "ask" }),
    REFUSED,
  );
  try {
    await close(authority, approver, "denial", original.id, note, approvalId);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
    // Two people who make the same edit at the same moment share one new request, and both votes belong to it.
    const { replaced_by } = await findApproval(authority, { tenant: approver.tenant }, original.id);
    if (replaced_by !== approvalId) {
      if (created) await takeBack(authority, approver, approvalId);
      throw error;
    }
  }
  // Other arguments may act on something else. Nobody's vote goes to a state or a misfit that they have not been shown.
  const { state } = call.columns.digests;
  const shown = unsealRequest(authority, original)?.concerns ?? [];
  const knowsMisfits = wasReviewed || authority.checks.misfitWarnings(call).every((misfit) => shown.includes(misfit));
  if (knowsMisfits && (state === undefined || state === original.digests.state))
    await voteIfPossible(authority, approver, { approvalId, intentDigest: call.columns.digests.intent, note });
  return approvalId;
}

/** For a vote that comes with another act. If the rule wants a passkey, or the request has moved on, its state says so. */
export async function voteIfPossible(...vote: Parameters<typeof approve>): Promise<void> {
  try {
    await approve(...vote);
  } catch (error) {
    if (!(error instanceof Conflict || error instanceof Forbidden)) throw error;
  }
}

/** Someone else decided the original first. The denial is lifted, since nobody objects to the edited call itself. */
async function takeBack(kernel: Kernel, approver: Approver, id: string): Promise<void> {
  try {
    await close(kernel, approver, "denial", id, "The call that this was to replace had been decided already.");
    await close(kernel, approver, "lift", id);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
  }
}
