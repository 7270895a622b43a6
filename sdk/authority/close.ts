/** Denying a request, revoking a grant, and lifting a denial. */
import { Conflict, Forbidden } from "../errors.ts";
import { mayVote } from "../policy/quorum.ts";
import { closeApproval, type Closing } from "../store/close-approval.ts";
import type { ApprovalRow } from "../store/rows.ts";
import type { Approver, Authority } from "./authority.ts";
import { certifyPolicy } from "./certify.ts";
import { labelsOf } from "./labels.ts";
import { onceKeyOf } from "./rations.ts";
import { aboutApproval, findApproval, noteBytes, refuseOwnCall, ruleAgain, wrongStatus } from "./review.ts";

/** Open to an admin, and to anyone whom the rule in force lets approve. Whom it excludes may still call their own call off. */
export async function close(
  authority: Authority,
  approver: Approver,
  closing: Closing,
  id: string,
  note?: string,
  replacedBy?: string,
): Promise<void> {
  const scope = { tenant: approver.tenant };
  await certifyPolicy(authority, approver.tenant);
  const approval = await findApproval(authority, scope, id);
  const ruling = ruleAgain(authority, approval);
  const terms = ruling && "terms" in ruling.verdict ? ruling.verdict.terms : undefined;
  const isCallingOff = closing !== "lift" && terms?.excluded === approver.name;
  if (terms && !approver.admin && !isCallingOff && !mayVote(terms, approver)) {
    refuseOwnCall(terms, approver);
    throw new Forbidden("not_an_approver", `this call is decided by ${terms.approvers?.join(", ")} or an admin`);
  }
  const policy = ruling?.policy ?? { digest: authority.rulebook.policy.digest, rule: approval.rule };
  const signed = authority.keyring.sign<"mcp_approval">({
    ...aboutApproval(authority, approval, policy),
    ...labelsOf(ruling?.verdict),
    event: closing,
    ...(replacedBy !== undefined && { replaced_by: replacedBy }),
    approver: { id: approver.name, method: approver.method },
  });
  // The call that replaces this one may well have the same key.
  const onceKey = replacedBy === undefined ? onceKeyOf(authority, approval, ruling?.verdict) : null;
  const row = { ...signed, id, closing, by: approver.name, note: noteBytes(note), replacedBy, onceKey };
  if (!(await closeApproval(authority.store.database, row))) {
    throw refusal(closing, await findApproval(authority, scope, id));
  }
  authority.store.approvals.wake(id);
}

function refusal(closing: Closing, approval: ApprovalRow): Conflict {
  switch (closing) {
    case "denial":
      return wrongStatus(approval, "pending can be denied");
    case "revocation":
      return wrongStatus(approval, "approved and not yet used can be revoked");
    case "lift":
      return new Conflict("no_denial_in_force", "this approval has no denial in force");
  }
}

/** Revokes a grant whose votes no longer satisfy the rule in force. */
export async function withdraw(authority: Authority, approval: ApprovalRow, rule: string): Promise<void> {
  const signed = authority.keyring.sign<"mcp_approval">({
    ...aboutApproval(authority, approval, { digest: authority.rulebook.policy.digest, rule }),
    event: "revocation",
    approver: null,
  });
  await closeApproval(authority.store.database, {
    ...signed,
    id: approval.id,
    closing: "revocation",
    by: null,
    note: null,
  });
  authority.store.approvals.wake(approval.id);
}
