import { Conflict, Forbidden } from "../errors.ts";
import type { Assertion } from "../evidence/passkey/format.ts";
import { mayVote } from "../policy/quorum.ts";
import type { Terms, Verdict } from "../policy/verdict.ts";
import type { ApprovalRecord } from "../store/read-approvals.ts";
import type { Approver, Authority } from "./authority.ts";
import { certifyPolicy, instant } from "./certify.ts";
import { counts, signedVotes, signOnsOf } from "./grant.ts";
import { labelsOf } from "./labels.ts";
import type { Permit } from "./next-step.ts";
import { checkVotersPasskey, passkeyVoters } from "./passkey/votes.ts";
import { aboutApproval, findApproval, noteBytes, refuseOwnCall, ruleAgain, wrongStatus } from "./review.ts";

export interface Vote {
  readonly approvalId: string;
  /** The digest of the call that the person was shown. */
  readonly intentDigest: string;
  readonly note?: string | undefined;
  readonly passkey?: Assertion | undefined;
}

/** Counts one person's approval under the rule now in force, and grants the request if that makes its quorum. */
export async function approve(authority: Authority, approver: Approver, vote: Vote): Promise<void> {
  await certifyPolicy(authority, approver.tenant);
  // Each lost race is another person's vote or the request's end, so this cannot go on for long.
  while (!(await tryToVote(authority, approver, vote)));
  authority.store.approvals.wake(vote.approvalId);
}

async function tryToVote(authority: Authority, approver: Approver, vote: Vote): Promise<boolean> {
  const approval = await findApproval(authority, { tenant: approver.tenant }, vote.approvalId);
  if (approval.status !== "pending") throw wrongStatus(approval, "pending can be approved");
  const ruling = ruleAgain(authority, approval);
  if (!ruling) throw new Conflict("approval_invalid", "the stored request has been altered; deny it");
  const { verdict, policy } = ruling;
  const { terms } = permitFor(approver, verdict);
  if (vote.intentDigest !== approval.digests.intent) {
    throw new Conflict("intent_digest_mismatch", "intent_digest is not the digest of this request");
  }

  await checkVotersPasskey(authority, approver, approval, terms, vote.passkey);

  const votes = await countedVotes(authority, approval, terms);
  // A vote from before the rule asked for a passkey, or by one since removed, gives way to the person's new one.
  const repeated = terms.requirePasskey
    ? votes.has(approver.name)
    : approval.votes.some((cast) => cast.approver === approver.name);
  const signedVote = repeated
    ? undefined
    : authority.keyring.sign<"mcp_approval">({
        event: "vote",
        ...aboutApproval(authority, approval, policy),
        ...labelsOf(verdict),
        approver: { id: approver.name, method: approver.method },
        ...(vote.passkey && { passkey: vote.passkey }),
        ...(approver.signOn && { sign_on: approver.signOn }),
      });
  if (signedVote) votes.set(approver.name, signedVote.content_hash);
  const granting = votes.size >= terms.quorum;
  if (repeated && !granting) {
    throw new Conflict("already_voted", `${approver.name} has approved this already; it needs ${terms.quorum} people`);
  }

  const expiresAt = instant(authority.store.clock.now() + terms.grantTtl);
  const grant = granting
    ? authority.keyring.sign<"mcp_approval">({
        event: "grant",
        ...aboutApproval(authority, approval, policy),
        ...labelsOf(verdict),
        quorum: terms.quorum,
        votes: [...votes.values()],
        approvers: [...votes.keys()],
        ...signOnsOf(authority, approval, [...votes.values()], approver),
        expires_at: expiresAt,
      })
    : undefined;

  return authority.store.votes.commit({
    id: approval.id,
    version: approval.version,
    rule: verdict.rule,
    quorum: terms.quorum,
    approver: approver.name,
    note: noteBytes(vote.note),
    vote_hash: signedVote?.content_hash ?? null,
    vote_body: signedVote?.body ?? null,
    grant_hash: grant?.content_hash ?? null,
    grant_body: grant?.body ?? null,
    grant_expires_at: grant ? expiresAt : null,
  });
}

/** Throws unless the verdict lets this person approve. */
export function permitFor(approver: Approver, verdict: Verdict): Permit {
  if (verdict.action === "deny") throw new Conflict("policy_denied", `rule "${verdict.rule}" now denies this call`);
  if (verdict.action === "error") throw new Conflict("policy_error", `rule "${verdict.rule}": ${verdict.message}`);
  const { terms } = verdict;
  refuseOwnCall(terms, approver);
  if (!mayVote(terms, approver)) {
    throw new Forbidden("not_an_approver", `rule "${verdict.rule}" is approved by ${terms.approvers?.join(", ")}`);
  }
  return verdict;
}

/** From person to certificate, the votes that count under these terms. */
async function countedVotes(
  authority: Authority,
  approval: ApprovalRecord,
  terms: Terms,
): Promise<Map<string, string>> {
  const counted = signedVotes(authority, approval).filter(({ approver, signOn }) =>
    counts(authority, approval.tenant_id, terms, approver, signOn),
  );
  const votes = new Map(counted.map(({ approver, certificate_hash }) => [approver, certificate_hash]));
  if (!terms.requirePasskey) return votes;
  const proved = await passkeyVoters(authority, approval, votes.values());
  return new Map([...votes].filter(([approver]) => proved.includes(approver)));
}
