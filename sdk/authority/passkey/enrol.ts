/** Adding a passkey. Being signed in is never enough, even for a first one or an admin's. */
import { Conflict, Forbidden } from "../../errors.ts";
import { enrolmentChallenge, type Assertion, type Credential } from "../../evidence/passkey/format.ts";
import { portable } from "../../evidence/primitives.ts";
import { sha256 } from "../../keys/sha256.ts";
import { insertPasskey } from "../../store/passkeys.ts";
import type { Approver, Authority } from "../authority.ts";
import { header } from "../certify.ts";
import { isLiveCode } from "./codes.ts";
import { demandAssertion } from "./enrolled.ts";

/** A one-time code from someone who can read `keyDir`, or the word of a passkey that the person has already. */
export type Warrant = { readonly code: string } | { readonly assertion: Assertion };

export function challengeToVouch({ tenant, name }: Approver, passkey: Credential): string {
  return enrolmentChallenge(tenant, name, passkey, portable.hash);
}

export async function enrolPasskey(
  authority: Authority,
  approver: Approver,
  passkey: Credential,
  label: string,
  warrant: Warrant,
): Promise<void> {
  const { keyring, store, log } = authority;
  const { tenant, name, method } = approver;
  const [code, voucher] = "code" in warrant ? [warrant.code, null] : [null, warrant.assertion];
  if (voucher) {
    await demandAssertion(authority, approver, voucher, challengeToVouch(approver, passkey));
  } else if (!isLiveCode(keyring.vault, "enrolment", approver, code, store.clock.now())) {
    throw new Forbidden("bad_enrolment_code", `that enrolment code has expired, is mistyped, or is not for ${name}`);
  }
  const signed = keyring.sign<"trust_change">({
    ...header(authority, tenant),
    kind: "trust_change",
    change: { type: "passkey_enrolled", approver: { id: name, method }, passkey, label, vouched_by: voucher },
  });
  const isNew = await insertPasskey(store.database, {
    ...signed,
    tenant_id: tenant,
    approver: name,
    credential_id: passkey.credential_id,
    code_hash: code === null ? null : sha256(code),
    voucher: voucher?.credential_id ?? null,
  });
  if (!isNew) {
    const other = voucher ? "the one that vouches for it was removed" : "that code has been used";
    throw new Conflict("enrolment_spent", `this passkey was enrolled before, or ${other}`);
  }
  log.warn({ tenant, approver: name, warrant: voucher ? "passkey" : "code" }, "a passkey was enrolled");
}
