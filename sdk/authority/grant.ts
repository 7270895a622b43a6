import { differingDigests } from "../binding/digests.ts";
import type { Content, ContentOf, GrantContent, SignOn } from "../evidence/certificate.ts";
import { mayVote } from "../policy/quorum.ts";
import type { Terms } from "../policy/verdict.ts";
import type { ApprovalRecord, VoteRow } from "../store/read-approvals.ts";
import type { Standing } from "../store/read-standing.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Approver, Authority } from "./authority.ts";
import type { Call } from "./call.ts";
import { passkeyVoters } from "./passkey/votes.ts";
import { approvedText } from "./stored-request.ts";

/** An approval whose signature has been checked against this very call. */
export interface Grant {
  readonly approvalId: string;
  readonly hash: string;
  readonly content: GrantContent;
  readonly argumentsJson: string;
}

/** Believes the signature, not the row: undefined for a grant that was forged, altered or copied from another. */
export function openGrant(
  authority: Authority,
  approval: NonNullable<Standing["approval"]>,
  call: Call,
): Grant | undefined {
  const { id, grant, grant_hash: hash } = approval;
  if (grant === null || hash === null) return undefined;
  const content = authority.keyring.open(grant.toString(), hash);
  if (!isAbout(content, id, call.columns) || content.event !== "grant") return undefined;
  if (Date.parse(content.expires_at) !== approval.expires_at.getTime()) return undefined;
  const argumentsJson = approvedText(authority, approval, call);
  return argumentsJson === undefined ? undefined : { approvalId: id, hash, content, argumentsJson };
}

/** Whether a certificate speaks of this approval of this call. The context digest covers tenant and principal. */
export function isAbout(
  content: Content | undefined,
  approvalId: string,
  call: CallColumns,
): content is ContentOf<"mcp_approval"> {
  return (
    content?.kind === "mcp_approval" &&
    content.mcp.approval_id === approvalId &&
    differingDigests(content.mcp.approved_digests, call.digests).length === 0
  );
}

/** The votes that the people they name did cast on this approval. A row added by hand has no such signature. */
export function signedVotes(authority: Authority, approval: ApprovalRecord): (VoteRow & { signOn?: SignOn })[] {
  return approval.votes.flatMap((vote) => {
    const content = authority.keyring.open(vote.certificate ?? "", vote.certificate_hash);
    const isTheirs =
      isAbout(content, approval.id, approval) && content.event === "vote" && content.approver.id === vote.approver;
    return isTheirs ? [{ signOn: content.sign_on, ...vote }] : [];
  });
}

/** Whether this person's vote counts under these terms today. */
export function counts(authority: Authority, tenant: string, terms: Terms, name: string, signOn?: SignOn): boolean {
  const person = authority.rulebook.findPerson(tenant, name, signOn);
  return person !== undefined && mayVote(terms, person);
}

/** For a grant: the sign-on of each of these votes. The one that is not stored yet is `last`'s. */
export function signOnsOf(
  authority: Authority,
  approval: ApprovalRecord,
  votes: readonly string[],
  last: Approver,
): Pick<GrantContent, "sign_ons"> {
  const said = new Map(signedVotes(authority, approval).map((vote) => [vote.certificate_hash, vote.signOn]));
  const signOns = votes.map((hash) => (said.has(hash) ? said.get(hash) : last.signOn) ?? null);
  return signOns.some(Boolean) ? { sign_ons: signOns } : {};
}

/** Whether the people who granted it would be enough under the rule now in force. */
export async function satisfies(authority: Authority, { content }: Grant, terms: Terms): Promise<boolean> {
  const approval = { id: content.mcp.approval_id, tenant_id: content.tenant_id, digests: content.mcp.approved_digests };
  const voters = terms.requirePasskey ? await passkeyVoters(authority, approval, content.votes) : content.approvers;
  const people = content.approvers.filter(
    (name, at) =>
      voters.includes(name) && counts(authority, content.tenant_id, terms, name, content.sign_ons?.[at] ?? undefined),
  );
  return new Set(people).size >= terms.quorum;
}
