/** A person's vote, and the grant that the last of them completes. Nothing else makes a grant. */
import { Conflict, Forbidden } from "../errors.ts";
import type { SignOn } from "../evidence/certificate.ts";
import type { Assertion } from "../evidence/passkey/format.ts";
import { stateBy } from "../policy/bound-state.ts";
import { countPeople, isExcluded, mayVote, personKey } from "../policy/quorum.ts";
import { labelsOf } from "../policy/record.ts";
import { approversInWords } from "../policy/user.ts";
import type { MayRun, Terms, Verdict } from "../policy/verdict.ts";
import { APPROVALS_CHANNEL } from "../store/notifications.ts";
import { bytes } from "../store/packed-rows.ts";
import { findApproval, type ApprovalRecord, type VoteRow } from "../store/read-approvals.ts";
import { amongIds, INSERT_SALTED_CERTIFICATE, noteBytes, unindexed, type ApprovalRow } from "../store/rows.ts";
import { counts, isAbout } from "./grounds.ts";
import type { Approver, Kernel } from "./kernel.ts";
import { unsealRequest } from "./request.ts";
import { ruleAgain } from "./ruling.ts";
import { aboutApproval, certifyPolicy, instant } from "./sign.ts";

export interface Vote {
  readonly approvalId: string;
  /** The digest of the call that the person was shown. */
  readonly intentDigest: string;
  readonly note?: string | undefined;
  readonly passkey?: Assertion | undefined;
}

/**
 * Guarded by the version that the votes were counted at, so two last votes cannot both grant, or both fail to. After a
 * failover another vote can have that version, so the `earlier` ones are looked for too.
 */
export const voteStatement = {
  name: "cast_vote",
  text: `
    with offered as (
      select * from json_to_recordset($1::json) as v(
        id uuid, version integer, earlier text[], rule text, quorum integer, approver text, note int[], vote_hash text,
        vote_body int[], grant_hash text, grant_body int[], grant_expires_at timestamptz, salts json)
    ),
    counted as (
      update onceover.approvals a set
        status = case when v.grant_hash is null then 'pending' else 'approved' end,
        decided_at = case when v.grant_hash is not null then clock_timestamp() end,
        expires_at = coalesce(v.grant_expires_at, a.expires_at),
        grant_hash = v.grant_hash, rule = v.rule, quorum = v.quorum, version = a.version + 1
      from offered v
      where a.${amongIds("offered")} and a.id = v.id
        and ${unindexed(`a.version = v.version and a.status = 'pending' and a.expires_at > clock_timestamp()
          and v.earlier <@ array(select certificate_hash from onceover.votes where approval_id = a.id)`)}
      returning a.tenant_id, a.principal_id, v.*
    ),
    voted as (
      insert into onceover.votes (approval_id, approver, note, certificate_hash)
      select id, approver, ${bytes("note")}, vote_hash from counted where vote_hash is not null
      on conflict (approval_id, approver) do update
        set note = excluded.note, certificate_hash = excluded.certificate_hash, created_at = excluded.created_at
    ),
    certified as (
      ${INSERT_SALTED_CERTIFICATE}
      select c.hash, tenant_id, principal_id, 'mcp_approval', id, null, ${bytes("c.body")}, salts
      from counted, lateral (values (1, vote_hash, vote_body), (2, grant_hash, grant_body)) as c(place, hash, body)
      where c.hash is not null order by c.place
    )
    select id, pg_notify('${APPROVALS_CHANNEL}', id::text) from counted`,
};

/** Counts one person's approval under the rule now in force, and grants the request if that makes its quorum. */
export async function approve(kernel: Kernel, approver: Approver, vote: Vote): Promise<void> {
  await certifyPolicy(kernel, approver.tenant);
  // Each lost race is another person's vote or the request's end, so this cannot go on for long.
  while (!(await tryToVote(kernel, approver, vote)));
  kernel.approvalWaiters.wake(vote.approvalId);
}

async function tryToVote(kernel: Kernel, approver: Approver, vote: Vote): Promise<boolean> {
  const { name, method, signOn } = approver;
  const approval = await findApproval(kernel, { tenant: approver.tenant }, vote.approvalId);
  if (approval.status !== "pending") throw wrongStatus(approval, "pending can be approved");
  const request = unsealRequest(kernel, approval);
  if (!request) throw new Conflict("approval_invalid", "the stored request has been altered; deny it");
  const ruling = ruleAgain(kernel, approval, request);
  const { terms, rule } = requireVoter(approver, ruling.verdict);
  if (vote.intentDigest !== approval.digests.intent) {
    throw new Conflict("intent_digest_mismatch", "intent_digest is not the digest of this request");
  }
  // An assertion that no rule asks for is checked all the same, since it goes into the certificate.
  if (vote.passkey) await kernel.checks.verifyPasskey(kernel, approver, approval, vote.passkey);
  else if (terms.requirePasskey) {
    const where = `/console/calls/${approval.id}`;
    throw new Forbidden("passkey_required", `this call can be approved only with a passkey, in the console: ${where}`);
  }

  const { written_by, state } = request;
  const about = () => ({
    ...aboutApproval(kernel, approval, ruling.policy),
    ...labelsOf(ruling.verdict),
    ...stateBy(state),
    ...(written_by && { written_by }),
  });
  const earlier = await countedVotes(kernel, approval, terms);
  // Someone who votes again adds nothing, but completes the grant if the quorum has been lowered since.
  const signed = earlier.some((cast) => personKey(cast.approver) === personKey(name))
    ? undefined
    : kernel.keyring.sign<"mcp_approval">({
        ...about(),
        event: "vote",
        approver: { id: name, method },
        ...(vote.passkey && { passkey: vote.passkey }),
        ...(signOn && { sign_on: signOn }),
      });
  const votes = signed ? [...earlier, { approver: name, certificate_hash: signed.content_hash, signOn }] : earlier;
  const isEnough = countPeople(votes.map((cast) => cast.approver)) >= terms.quorum;
  if (!signed && !isEnough) {
    throw new Conflict("already_voted", `${name} has approved this already; it needs ${terms.quorum} people`);
  }

  const expires_at = instant(kernel.clock.now() + terms.grantTtl);
  const grant = !isEnough
    ? undefined
    : kernel.keyring.sign<"mcp_approval">({
        ...about(),
        event: "grant",
        quorum: terms.quorum,
        votes: votes.map((cast) => cast.certificate_hash),
        approvers: votes.map((cast) => cast.approver),
        ...(votes.some((cast) => cast.signOn) && { sign_ons: votes.map((cast) => cast.signOn ?? null) }),
        expires_at,
      });
  const row = {
    id: approval.id,
    version: approval.version,
    earlier: earlier.map((cast) => cast.certificate_hash),
    rule,
    quorum: terms.quorum,
    approver: name,
    note: noteBytes(vote.note),
    vote_hash: signed?.content_hash,
    vote_body: signed?.body,
    grant_hash: grant?.content_hash,
    grant_body: grant?.body,
    grant_expires_at: grant && expires_at,
    salts: (signed ?? grant)?.salts,
  };
  return kernel.database.commitInGroup(voteStatement, row);
}

/** Throws unless the verdict lets this person approve. */
export function requireVoter(approver: Approver, verdict: Verdict): MayRun {
  if (verdict.action === "deny") throw new Conflict("policy_denied", `rule "${verdict.rule}" now denies this call`);
  if (verdict.action === "error") throw new Conflict("policy_error", `rule "${verdict.rule}": ${verdict.message}`);
  if (mayVote(verdict.terms, approver)) return verdict;
  if (isExcluded(verdict.terms, approver.name)) {
    throw new Forbidden("own_call", "this call is made on your behalf, so its rule needs someone else to approve it");
  }
  throw new Forbidden("not_an_approver", `rule "${verdict.rule}" is approved by ${approversInWords(verdict.terms)}`);
}

export type SignedVote = VoteRow & { readonly issued_at: string; readonly signOn?: SignOn | undefined };

/** The votes that the people they name did cast on this approval. A row added by hand has no such signature. */
export function signedVotes(kernel: Pick<Kernel, "keyring">, approval: ApprovalRecord): SignedVote[] {
  return approval.votes.flatMap((vote) => {
    const content = kernel.keyring.open(vote.certificate ?? "", vote.certificate_hash);
    if (!isAbout(kernel, content, approval.id, approval) || content.event !== "vote") return [];
    const isTheirs = content.approver.id === vote.approver && content.version === approval.certificate_version;
    return isTheirs ? [{ ...vote, issued_at: content.issued_at, signOn: content.sign_on }] : [];
  });
}

/** Those of them that count under these terms today. */
export async function countedVotes(kernel: Kernel, approval: ApprovalRecord, terms: Terms): Promise<SignedVote[]> {
  const votes = signedVotes(kernel, approval).filter(({ approver, issued_at, signOn }) =>
    counts(kernel, { tenant_id: approval.tenant_id, issued_at }, terms, approver, signOn),
  );
  if (!terms.requirePasskey) return votes;
  const proved = await kernel.checks.passkeyVoters(
    kernel,
    approval,
    votes.map((vote) => vote.certificate_hash),
  );
  return votes.filter(({ approver }) => proved.includes(approver));
}

/** The error for acting on an approval that has moved on. Its code names the status. */
export function wrongStatus({ status }: Pick<ApprovalRow, "status">, needed: string): Conflict {
  return new Conflict(`approval_${status}`, `this approval is ${status}, and only one that is ${needed}`);
}
