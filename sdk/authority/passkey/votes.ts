/** Votes under `requirePasskey`. An assertion is checked when it is cast, at the grant, and again when that is spent. */
import type { Digests } from "../../binding/digests.ts";
import { Forbidden } from "../../errors.ts";
import { voteChallenge, type Assertion } from "../../evidence/passkey/format.ts";
import { portable } from "../../evidence/primitives.ts";
import type { Terms } from "../../policy/verdict.ts";
import { readCertificate } from "../../store/certificates.ts";
import type { ApprovalRow } from "../../store/rows.ts";
import type { Approver, Authority } from "../authority.ts";
import { ruleAgain } from "../review.ts";
import { demandAssertion, faultOfPerson } from "./enrolled.ts";

interface Subject {
  readonly id: string;
  readonly tenant_id: string;
  readonly digests: Digests;
}

export function challengeToApprove({ id, digests }: Pick<Subject, "id" | "digests">): string {
  return voteChallenge(id, digests, portable.hash);
}

/** Whether this request waits, under a rule that now takes only a passkey. */
export function needsPasskey(authority: Authority, approval: ApprovalRow): boolean {
  const verdict = approval.status === "pending" ? ruleAgain(authority, approval)?.verdict : undefined;
  return verdict !== undefined && "terms" in verdict && verdict.terms.requirePasskey === true;
}

/** An assertion that no rule asks for is checked all the same, since it goes into the certificate. */
export async function checkVotersPasskey(
  authority: Authority,
  approver: Approver,
  approval: Subject,
  terms: Terms,
  assertion: Assertion | undefined,
): Promise<void> {
  if (assertion) return demandAssertion(authority, approver, assertion, challengeToApprove(approval));
  if (!terms.requirePasskey) return;
  const where = `/console/calls/${approval.id}`;
  throw new Forbidden("passkey_required", `this call can be approved only with a passkey, in the console: ${where}`);
}

/** Of these votes, the people who signed this very approval with a passkey that is still in force. */
export async function passkeyVoters(
  authority: Authority,
  approval: Subject,
  voteHashes: Iterable<string>,
): Promise<string[]> {
  const tenant = approval.tenant_id;
  const challenge = challengeToApprove(approval);
  const voters: string[] = [];
  for (const hash of voteHashes) {
    const text = await readCertificate(authority.store.database, { tenant }, hash);
    const vote = authority.keyring.open(text ?? "", hash);
    if (vote?.kind !== "mcp_approval" || vote.event !== "vote" || !vote.passkey) continue;
    const name = vote.approver.id;
    if ((await faultOfPerson(authority, { tenant, name }, vote.passkey, challenge)) === undefined) voters.push(name);
  }
  return voters;
}
