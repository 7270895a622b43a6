/** What every act of an approver on an approval starts with. */
import { Conflict, Forbidden, NotFound } from "../errors.ts";
import type { ContentOf } from "../evidence/certificate.ts";
import type { Terms } from "../policy/verdict.ts";
import type { Signal } from "../signal.ts";
import { readApproval, type ApprovalRecord } from "../store/read-approvals.ts";
import type { ApprovalRow, Scope } from "../store/rows.ts";
import type { Approver, Authority } from "./authority.ts";
import { actsForIn } from "./call.ts";
import { header, subject } from "./certify.ts";
import { rule, type Ruling } from "./ruling.ts";
import { openRequest, readStored } from "./stored-request.ts";

/** To anyone outside the scope, an approval does not exist. */
export async function findApproval(authority: Authority, scope: Scope, id: string): Promise<ApprovalRecord> {
  const approval = await readApproval(authority.store.database, scope, id);
  if (!approval) throw new NotFound("approval_not_found", "there is no approval with that id");
  return approval;
}

/** What the policy in force says of the stored call. Undefined if that can no longer be read. */
export function ruleAgain(authority: Authority, approval: ApprovalRow): Ruling | undefined {
  const request = openRequest(authority, approval);
  if (!request) return undefined;
  const actsFor = actsForIn(readStored(request.attributes_json));
  return rule(authority, approval, readStored(request.arguments_json), readStored(request.annotations_json), actsFor);
}

/** `mayVote` refuses this person too. This says why. */
export function refuseOwnCall(terms: Terms, { name }: Approver): void {
  if (terms.excluded !== name) return;
  throw new Forbidden("own_call", "this call is made on your behalf, so its rule needs someone else to approve it");
}

/** The error for acting on an approval that has moved on. Its code names the status. */
export function wrongStatus({ status }: ApprovalRow, needed: string): Conflict {
  return new Conflict(`approval_${status}`, `this approval is ${status}, and only one that is ${needed}`);
}

/** What each `mcp_approval` certificate holds beside its event. */
export function aboutApproval(
  authority: Authority,
  approval: ApprovalRow,
  policy: Ruling["policy"],
): Omit<ContentOf<"mcp_approval">, "event"> {
  return {
    kind: "mcp_approval",
    ...header(authority, approval.tenant_id),
    policy,
    mcp: { approval_id: approval.id, approved_digests: approval.digests, ...subject(approval) },
  };
}

export function noteBytes(note: string | undefined): Buffer | null {
  return note ? Buffer.from(note) : null;
}

/** The approval once it is no longer pending, or as it stands after `wait` milliseconds. */
export async function awaitApproval(
  authority: Authority,
  scope: Scope,
  id: string,
  wait: number,
  signal?: Signal,
): Promise<ApprovalRecord> {
  for (const ends = performance.now() + wait; ;) {
    const approval = await findApproval(authority, scope, id);
    const left = Math.ceil(ends - performance.now());
    if (approval.status !== "pending" || left <= 0 || signal?.aborted || authority.draining) return approval;
    await authority.store.approvals.changed(id, approval.version, left, signal);
  }
}
