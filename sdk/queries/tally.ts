/** Which of a request's votes count, for everything that shows them. */
import type { Kernel } from "../core/kernel.ts";
import { countedVotes, signedVotes } from "../core/vote.ts";
import { shownRuling } from "../features/shown-request.ts";
import { readCertificate } from "../store/certificates.ts";
import type { ApprovalRecord, VoteRow } from "../store/read-approvals.ts";

export interface Tally {
  readonly quorum: number;
  readonly counted: readonly VoteRow[];
  /** Cast, but the person, their group or their passkey has gone since, or the rule has changed. */
  readonly uncounted: readonly VoteRow[];
}

/** An open request is judged by the rule and the people of today. An ended one keeps the count that it was granted on. */
export async function tallyVotes(kernel: Kernel, approval: ApprovalRecord): Promise<Tally> {
  const cast = signedVotes(kernel, approval);
  let counted = await inGrant(kernel, approval, cast);
  let { quorum } = approval;
  if (approval.status === "pending" || approval.status === "approved") {
    const verdict = shownRuling(kernel, approval)?.verdict;
    const terms = verdict && "terms" in verdict ? verdict.terms : undefined;
    quorum = terms?.quorum ?? quorum;
    const counting = terms ? await countedVotes(kernel, approval, terms) : [];
    counted = counted.filter((vote) => counting.some(({ approver }) => approver === vote.approver));
  }
  return { quorum, counted, uncounted: cast.filter((vote) => !counted.includes(vote)) };
}

type SignedVotes = ReturnType<typeof signedVotes>;

/** A grant leaves out the votes that had stopped counting by then. With no grant, this is all of them. */
async function inGrant(kernel: Kernel, approval: ApprovalRecord, cast: SignedVotes): Promise<SignedVotes> {
  const { grant_hash: hash, tenant_id: tenant } = approval;
  if (hash === null || cast.length <= approval.quorum) return cast;
  const grant = kernel.keyring.open((await readCertificate(kernel.database, { tenant }, hash)) ?? "", hash);
  const cited = grant?.kind === "mcp_approval" && grant.event === "grant" ? grant.votes : [];
  return cast.filter((vote) => cited.includes(vote.certificate_hash));
}
