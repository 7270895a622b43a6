/** Who may deny a request, revoke a grant, or lift a denial. */
import { onceKeyOf } from "../checks/once.ts";
import { closeApproval, type ClosingEvent } from "../core/close.ts";
import type { Approver, Kernel } from "../core/kernel.ts";
import { unsealRequest } from "../core/request.ts";
import { ruleAgain } from "../core/ruling.ts";
import { certifyPolicy } from "../core/sign.ts";
import { requireVoter, wrongStatus } from "../core/vote.ts";
import { Conflict, Forbidden } from "../errors.ts";
import { isExcluded, mayVote } from "../policy/quorum.ts";
import { labelsOf } from "../policy/record.ts";
import { approversInWords } from "../policy/user.ts";
import { mayRun, type MayRun } from "../policy/verdict.ts";
import { findApproval } from "../store/read-approvals.ts";
import type { ApprovalRow } from "../store/rows.ts";
import { refuseAuditor } from "./readers.ts";

/** `replacedBy` is the request for an edited call that takes a denied one's place. */
export async function close(
  kernel: Kernel,
  approver: Approver,
  event: ClosingEvent,
  id: string,
  note?: string,
  replacedBy?: string,
): Promise<void> {
  const scope = { tenant: approver.tenant };
  await certifyPolicy(kernel, approver.tenant);
  const approval = await findApproval(kernel, scope, id);
  const request = unsealRequest(kernel, approval);
  const ruling = request && ruleAgain(kernel, approval, request);
  const verdict = ruling && mayRun(ruling.verdict) ? ruling.verdict : undefined;
  requireCloser(approver, event, approval, verdict);
  const policy = ruling?.policy ?? { digest: kernel.rulebook.policy.digest, rule: approval.rule };
  // The call that replaces this one may well have the same key.
  const onceKey = verdict?.once && replacedBy === undefined ? onceKeyOf(kernel, approval, verdict.once.key) : undefined;
  const closing = { event, by: approver, policy, note, replacedBy, onceKey, ...labelsOf(verdict) };
  if (!(await closeApproval(kernel.database.query, kernel, approval, closing))) {
    throw refusal(event, await findApproval(kernel, scope, id));
  }
  kernel.approvalWaiters.wake(id);
}

/** An admin may, and so may anyone whom the rule in force lets approve. */
export function requireCloser(
  approver: Approver,
  event: ClosingEvent,
  approval: ApprovalRow,
  verdict: MayRun | undefined,
): void {
  refuseAuditor(approver);
  if (approver.admin) return;
  if (!verdict) {
    // While no rule lets the call run, none names its approvers either. That must not open the denial to everyone.
    if (event !== "lift" || approver.name === approval.closed_by) return;
    const message = "no rule names approvers for this call now, so only an admin or whoever denied it may lift that";
    throw new Forbidden("not_an_approver", message);
  }
  const { terms } = verdict;
  // Someone barred by `separateDuties` may still deny or revoke their own call.
  if (mayVote(terms, approver) || (event !== "lift" && isExcluded(terms, approver.name))) return;
  if (isExcluded(terms, approver.name)) requireVoter(approver, verdict);
  throw new Forbidden("not_an_approver", `this call is decided by ${approversInWords(terms)} or an admin`);
}

function refusal(event: ClosingEvent, approval: ApprovalRow): Conflict {
  switch (event) {
    case "denial":
      return wrongStatus(approval, "pending can be denied");
    case "revocation":
      return wrongStatus(approval, "approved and not yet used can be revoked");
    case "lift":
      return new Conflict("no_denial_in_force", "this approval has no denial in force");
  }
}
