import { endAllowance } from "../store/allowances.ts";
import type { Query } from "../store/database.ts";
import { headerFor, type Notary } from "./key-events.ts";

/** A backup may be older than an allowance's revocation, or than some of its calls. So none outlives a restore. */
export async function voidAllowances(query: Query, notary: Notary): Promise<void> {
  const open = await query<{ id: string; tenant_id: string; content_hash: string }>(
    "select id, tenant_id, content_hash from onceover.allowances where revoked_at is null and expires_at > now()",
  );
  for (const { id, tenant_id, content_hash: allowance } of open) {
    const signed = notary.keyring.sign<"trust_change">({
      ...headerFor(notary, tenant_id),
      kind: "trust_change",
      change: { type: "allowance_revoked", allowance, approver: null },
    });
    await endAllowance(query, { ...signed, id, by: null, words: null });
  }
}
