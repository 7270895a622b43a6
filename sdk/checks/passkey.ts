/**
 * Votes under `requirePasskey`. An assertion is checked when it is cast, at the grant, and again when that is spent. Who has
 * which passkey is read from signed certificates, and never from the rows that point at them.
 */
import type { Approver, Kernel } from "../core/kernel.ts";
import { Forbidden } from "../errors.ts";
import type { Certificate } from "../evidence/certificate.ts";
import { faultOf } from "../evidence/passkey/assertion.ts";
import { fingerprintOf, voteChallenge, type Assertion, type Passkey } from "../evidence/passkey/format.ts";
import { portable } from "../evidence/primitives.ts";
import { sha256 } from "../keys/sha256.ts";
import { readCertificate } from "../store/certificates.ts";
import { readPasskeys } from "../store/passkeys.ts";
import type { ApprovalRow } from "../store/rows.ts";

export type Enrolled = Passkey & {
  readonly label: string;
  readonly fingerprint: string;
  readonly enrolled_at: string;
  readonly removed_at: string | null;
};

/** A tenant's passkeys or one person's, oldest first, the removed ones included. */
export async function listPasskeys(kernel: Kernel, tenant: string, person?: string): Promise<Enrolled[]> {
  return (await readPasskeys(kernel.database, tenant, person)).flatMap((row) => {
    const content = kernel.keyring.open(row.enrolment, row.enrolment_hash);
    if (content?.kind !== "trust_change" || content.change.type !== "passkey_enrolled") return [];
    const { approver, passkey, label } = content.change;
    const isTheirs = content.tenant_id === tenant && approver.id === (person ?? approver.id);
    if (!isTheirs || passkey.credential_id !== row.credential_id) return [];
    return {
      tenant_id: tenant,
      approver: approver.id,
      label,
      fingerprint: fingerprintOf(passkey, sha256),
      ...passkey,
      enrolled_at: content.issued_at,
      // A removal holds whoever signed it: revoking a signing key must not bring a passkey back.
      removed_at: row.removal === null ? null : (JSON.parse(row.removal) as Certificate).content.issued_at,
    };
  });
}

export async function passkeysInForce(kernel: Kernel, tenant: string, person: string): Promise<Enrolled[]> {
  return (await listPasskeys(kernel, tenant, person)).filter(({ removed_at }) => removed_at === null);
}

/** Why this is not that person's assertion over that challenge, by a passkey that is in force. Undefined if it is. */
export async function faultOfPerson(
  kernel: Kernel,
  { tenant, name }: Pick<Approver, "tenant" | "name">,
  assertion: Assertion,
  challenge: string,
): Promise<string | undefined> {
  const passkeys = await passkeysInForce(kernel, tenant, name);
  const passkey = passkeys.find(({ credential_id }) => credential_id === assertion.credential_id);
  return passkey ? faultOf(assertion, passkey, challenge) : `${name} has no such passkey`;
}

export async function demandAssertion(...given: Parameters<typeof faultOfPerson>): Promise<void> {
  const fault = await faultOfPerson(...given);
  if (fault !== undefined) throw new Forbidden("bad_assertion", `the passkey's assertion is not valid: ${fault}`);
}

type Subject = Pick<ApprovalRow, "id" | "tenant_id" | "digests" | "certificate_version">;

/** It covers the digests as the vote will hold them, so that a bundle alone proves the assertion, and gives no plain one away. */
export function challengeToApprove({ keyring }: Kernel, approval: Subject): string {
  const { id, tenant_id, digests, certificate_version: version } = approval;
  return voteChallenge(id, keyring.blinder.digests({ version, tenant_id }, digests, id), portable.hash);
}

export function verifyPasskey(
  kernel: Kernel,
  approver: Approver,
  approval: Subject,
  assertion: Assertion,
): Promise<void> {
  return demandAssertion(kernel, approver, assertion, challengeToApprove(kernel, approval));
}

/** Of these votes, the people who signed this very approval with a passkey that is still in force. */
export async function passkeyVoters(
  kernel: Kernel,
  approval: Subject,
  voteHashes: Iterable<string>,
): Promise<string[]> {
  const tenant = approval.tenant_id;
  const challenge = challengeToApprove(kernel, approval);
  const voters: string[] = [];
  for (const hash of voteHashes) {
    const text = await readCertificate(kernel.database, { tenant }, hash);
    const vote = kernel.keyring.open(text ?? "", hash);
    if (vote?.kind !== "mcp_approval" || vote.event !== "vote" || !vote.passkey) continue;
    const name = vote.approver.id;
    if ((await faultOfPerson(kernel, { tenant, name }, vote.passkey, challenge)) === undefined) voters.push(name);
  }
  return voters;
}
