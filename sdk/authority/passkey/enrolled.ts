/** Who has which passkey. The signed certificates are believed, and never the rows that point at them. */
import { Forbidden, NotFound } from "../../errors.ts";
import type { Certificate } from "../../evidence/certificate.ts";
import { faultOf } from "../../evidence/passkey/assertion.ts";
import { fingerprintOf, type Assertion, type Passkey } from "../../evidence/passkey/format.ts";
import { sha256 } from "../../keys/sha256.ts";
import { markPasskeyRemoved, readPasskeys } from "../../store/passkeys.ts";
import type { Approver, Authority } from "../authority.ts";
import { header } from "../certify.ts";

export type Enrolled = Passkey & {
  readonly label: string;
  readonly fingerprint: string;
  readonly enrolled_at: string;
  readonly removed_at: string | null;
};

/** A tenant's passkeys or one person's, oldest first, the removed ones included. */
export async function listPasskeys(authority: Authority, tenant: string, person?: string): Promise<Enrolled[]> {
  return (await readPasskeys(authority.store.database, tenant, person)).flatMap((row) => {
    const content = authority.keyring.open(row.enrolment, row.enrolment_hash);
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

export async function passkeysInForce(authority: Authority, tenant: string, person: string): Promise<Enrolled[]> {
  return (await listPasskeys(authority, tenant, person)).filter(({ removed_at }) => removed_at === null);
}

/** Why this is not that person's assertion over that challenge, by a passkey that is in force. Undefined if it is. */
export async function faultOfPerson(
  authority: Authority,
  { tenant, name }: Pick<Approver, "tenant" | "name">,
  assertion: Assertion,
  challenge: string,
): Promise<string | undefined> {
  const passkeys = await passkeysInForce(authority, tenant, name);
  const passkey = passkeys.find(({ credential_id }) => credential_id === assertion.credential_id);
  return passkey ? faultOf(assertion, passkey, challenge) : `${name} has no such passkey`;
}

export async function demandAssertion(...given: Parameters<typeof faultOfPerson>): Promise<void> {
  const fault = await faultOfPerson(...given);
  if (fault !== undefined) throw new Forbidden("bad_assertion", `the passkey's assertion is not valid: ${fault}`);
}

/** Being signed in is enough, as for a denial: it takes power away, and a lost passkey cannot sign for itself. */
export async function removePasskey(authority: Authority, by: Approver, credentialId: string): Promise<void> {
  const passkey = (await listPasskeys(authority, by.tenant)).find((each) => each.credential_id === credentialId);
  if (!passkey) throw new NotFound("passkey_not_found", "there is no passkey with that id");
  const { approver: owner, fingerprint } = passkey;
  if (owner !== by.name && !by.admin) throw new Forbidden("forbidden", "only its owner or an admin removes a passkey");
  if (passkey.removed_at !== null) return;
  const signed = authority.keyring.sign<"trust_change">({
    ...header(authority, by.tenant),
    kind: "trust_change",
    change: {
      type: "passkey_removed",
      owner,
      credential_id: credentialId,
      approver: { id: by.name, method: by.method },
    },
  });
  await markPasskeyRemoved(authority.store.database, { ...signed, tenant_id: by.tenant, credential_id: credentialId });
  authority.log.warn({ tenant: by.tenant, by: by.name, owner, fingerprint }, "a passkey was removed");
}
