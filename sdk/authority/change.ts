/**
 * Approving with changes: ask for the edited call, deny the original, and only then vote. Each step is the ordinary
 * one, with all its checks. If one fails, what is left behind has no vote, so the two calls are never both granted.
 */
import { Conflict, Forbidden } from "../errors.ts";
import { mayVote } from "../policy/quorum.ts";
import type { ApprovalRecord } from "../store/read-approvals.ts";
import { ask } from "./ask.ts";
import type { Approver, Authority } from "./authority.ts";
import type { Call } from "./call.ts";
import { close } from "./close.ts";
import type { Permit } from "./next-step.ts";
import { findApproval, refuseOwnCall, ruleAgain, wrongStatus } from "./review.ts";
import { rule } from "./ruling.ts";
import { bindStored } from "./stored-call.ts";
import { openRequest } from "./stored-request.ts";
import { approve } from "./vote.ts";

export interface Change {
  readonly original: ApprovalRecord;
  readonly originalJson: string;
  /** The same agent, session, server and tool definition as the original, with other arguments. */
  readonly call: Call;
  readonly permit: Permit;
}

/** Binds the edited call and checks that this person may put it in the original's place. It changes nothing. */
export async function prepareChange(
  authority: Authority,
  approver: Approver,
  id: string,
  argumentsJson: string,
): Promise<Change> {
  const original = await findApproval(authority, { tenant: approver.tenant }, id);
  if (original.status !== "pending") throw wrongStatus(original, "pending can be changed");
  const request = openRequest(authority, original);
  if (!request) throw new Conflict("approval_invalid", "the stored request has been altered; deny it");
  const standing = ruleAgain(authority, original)?.verdict;
  if (standing && "terms" in standing) refuseOwnCall(standing.terms, approver);
  if (standing && "terms" in standing && !approver.admin && !mayVote(standing.terms, approver)) {
    throw new Forbidden("not_an_approver", `this call is decided by ${standing.terms.approvers?.join(", ")}`);
  }

  const call = bindStored(authority, original, request, argumentsJson);
  if (call.columns.digests.intent === original.digests.intent) {
    throw new Conflict("nothing_changed", "these are the arguments that the agent sent; approve its request instead");
  }
  const { verdict } = rule(authority, call.columns, call.args, call.tool.annotations, call.actsFor);
  const named = `rule "${verdict.rule}"`;
  if (verdict.action === "deny") throw new Conflict("policy_denied", `${named} denies the edited call`);
  if (verdict.action === "error") throw new Conflict("policy_error", `${named}: ${verdict.message}`);
  refuseOwnCall(verdict.terms, approver);
  if (!mayVote(verdict.terms, approver)) {
    const others = verdict.terms.approvers?.join(", ");
    throw new Forbidden("not_an_approver", `the edited call falls under ${named}, which is approved by ${others}`);
  }
  return { original, originalJson: request.arguments_json, call, permit: verdict };
}

/** Gives the id of the edited call's request. */
export async function approveChange(
  authority: Authority,
  approver: Approver,
  { original, call }: Change,
  note: string | undefined,
): Promise<string> {
  const asked = await ask(authority, call);
  if (asked.kind !== "asked") {
    const [{ code, message } = { code: "policy_denied", message: "" }] = asked.reasons;
    throw new Conflict(code, `the edited call cannot be asked for. ${message}`);
  }
  const { approvalId } = asked;
  try {
    await close(authority, approver, "denial", original.id, note, approvalId);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
    // Two people who make the same edit at the same moment share one new request, and both votes belong to it.
    const { replaced_by } = await findApproval(authority, { tenant: approver.tenant }, original.id);
    if (replaced_by !== approvalId) {
      if (asked.created) await takeBack(authority, approver, approvalId);
      throw error;
    }
  }
  try {
    await approve(authority, approver, { approvalId, intentDigest: call.columns.digests.intent, note });
  } catch (error) {
    // It has this person's vote already, or its rule wants more of them. The request's own state says which.
    if (!(error instanceof Conflict || error instanceof Forbidden)) throw error;
  }
  return approvalId;
}

/** Someone else decided the original first. The denial is lifted, since nobody objects to the edited call itself. */
async function takeBack(authority: Authority, approver: Approver, id: string): Promise<void> {
  try {
    await close(authority, approver, "denial", id, "The call that this was to replace had been decided already.");
    await close(authority, approver, "lift", id);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
  }
}
