/**
 * Resolving an unknown outcome as not executed, and approving its call anew. Each step is the ordinary one, with all its
 * checks. The request is opened while the fence still stands, so an agent that retries in a loop finds it and cannot run
 * the call beside it. The vote comes last, so a step that fails leaves nothing granted.
 */
import { Conflict, Forbidden } from "../errors.ts";
import type { Certificate } from "../evidence/certificate.ts";
import type { ExecutionRecord } from "../store/read-executions.ts";
import { linkRenewal, restateRequest } from "../store/renew-execution.ts";
import { ask } from "./ask.ts";
import type { Approver, Authority } from "./authority.ts";
import type { Call } from "./call.ts";
import type { Permit } from "./next-step.ts";
import { readPosition } from "./rations.ts";
import { checkUnresolved, findExecution, resolve } from "./resolve.ts";
import { findApproval } from "./review.ts";
import { rule } from "./ruling.ts";
import { storedCall } from "./stored-call.ts";
import { sealRequest } from "./stored-request.ts";
import { approve, permitFor } from "./vote.ts";

export interface Renewal {
  readonly executionId: string;
  /** The digest of the call that the person was shown. */
  readonly intentDigest: string;
  readonly note?: string | undefined;
}

/** Throws unless this person may approve this execution's call again. It changes nothing. */
export async function checkRenewal(
  authority: Authority,
  approver: Approver,
  execution: ExecutionRecord,
): Promise<{ call: Call; permit: Permit }> {
  checkUnresolved(execution);
  const requestId = execution.approval_id ?? execution.request_id;
  const call =
    requestId && storedCall(authority, await findApproval(authority, { tenant: approver.tenant }, requestId));
  if (!call || call.columns.call_key !== execution.call_key) {
    const why = requestId ? "are no longer kept" : "were never stored, since nobody was asked";
    throw new Conflict(
      "arguments_not_stored",
      `this call's arguments ${why}, so there is nothing to approve. Resolve it as not_executed: the agent's repeat then runs, or waits for approval, as the rules say`,
    );
  }
  const { verdict } = rule(authority, call.columns, call.args, call.tool.annotations, call.actsFor);
  return { call, permit: permitFor(approver, verdict) };
}

export async function approveAgain(
  authority: Authority,
  approver: Approver,
  { executionId, intentDigest, note }: Renewal,
): Promise<{ approvalId: string; certificate: Certificate<"mcp_resolution"> }> {
  const execution = await findExecution(authority, { tenant: approver.tenant }, executionId);
  const { call, permit } = await checkRenewal(authority, approver, execution);
  if (intentDigest !== call.columns.digests.intent) {
    throw new Conflict("intent_digest_mismatch", "intent_digest is not the digest of this call");
  }
  const asked = await ask(authority, call, { amountComesBack: true });
  if (asked.kind !== "asked") {
    const [{ code, message } = { code: "policy_denied", message: "" }] = asked.reasons;
    throw new Conflict(code, `the call cannot be asked for again, and nothing was resolved. ${message}`);
  }
  const { approvalId } = asked;
  await linkRenewal(authority.store.database, executionId, approvalId);
  const certificate = await resolve(authority, approver, executionId, "not_executed", note);

  // The resolution has changed what is to be said of the call's business key, and has given its amount back.
  const { concerns } = await readPosition(authority, call.columns, permit, approvalId, null);
  if (concerns) {
    await restateRequest(authority.store.database, approvalId, sealRequest(authority, approvalId, call, concerns));
  }
  // This person has not been told that, and their vote would let the call go over.
  if (concerns?.over_budget) return { approvalId, certificate };
  try {
    await approve(authority, approver, { approvalId, intentDigest, note });
  } catch (error) {
    // Its rule wants a passkey, or it has moved on without this vote. The request's own state says which.
    if (!(error instanceof Conflict || error instanceof Forbidden)) throw error;
  }
  return { approvalId, certificate };
}
