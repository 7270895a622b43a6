import { Conflict, NotFound } from "../../errors.ts";
import { endAllowance } from "../../store/allowances.ts";
import { readAllowance, type AllowanceRecord } from "../../store/read-allowances.ts";
import type { Approver, Authority } from "../authority.ts";
import { header } from "../certify.ts";
import { openWords, sealWords } from "./open.ts";

/** To anyone outside its tenant, an allowance does not exist. */
export async function findAllowance(authority: Authority, tenant: string, id: string): Promise<AllowanceRecord> {
  const row = await readAllowance(authority.store.database, tenant, id);
  if (!row) throw new NotFound("allowance_not_found", "there is no allowance with that id");
  return row;
}

/** Open to every approver of the tenant, since all that it does is have people asked again. */
export async function revokeAllowance(authority: Authority, approver: Approver, id: string): Promise<void> {
  const row = await findAllowance(authority, approver.tenant, id);
  const signed = authority.keyring.sign<"trust_change">({
    ...header(authority, approver.tenant),
    kind: "trust_change",
    change: {
      type: "allowance_revoked",
      allowance: row.content_hash,
      approver: { id: approver.name, method: approver.method },
    },
  });
  const kept = openWords(authority, "allowance", row);
  const words = kept ? sealWords(authority, "revoked allowance", row.content_hash, kept) : null;
  if (!(await endAllowance(authority.store.database.query, { ...signed, id, by: approver.name, words }))) {
    throw new Conflict("allowance_revoked", "this allowance has been revoked already");
  }
}
