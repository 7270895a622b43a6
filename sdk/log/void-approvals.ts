import { subject } from "../authority/certify.ts";
import type { Query } from "../store/database.ts";
import { APPROVALS_CHANNEL } from "../store/notifications.ts";
import { INSERT_CERTIFICATE, type CallColumns } from "../store/rows.ts";
import { headerFor, type Notary } from "./key-events.ts";

interface OpenApproval extends CallColumns {
  readonly id: string;
  readonly rule: string;
  readonly policy: string;
}

/** In a canonical body the quotes of `"key_id":"…"` cannot be part of any string, so searching the bytes is exact. */
const READ = `
  select a.id, a.tenant_id, principal_id, server, server_identity, tool, digests, call_key, intent_key, rule,
    coalesce(p.digest, 'sha256:' || repeat('0', 64)) as policy
  from onceover.approvals a left join onceover.tenant_policies p using (tenant_id)
  where status in ('pending', 'approved') and ($1::text is null or exists (
    select from onceover.certificates c
    where c.approval_id = a.id and c.kind = 'mcp_approval'
      and position(convert_to('"key_id":"' || $1 || '"', 'utf8') in c.body) > 0))`;

const revoke = {
  name: "void_approval",
  text: `
    with closed as (
      update onceover.approvals set status = 'revoked', note = $2, version = version + 1
      where id = $1 and status in ('pending', 'approved')
      returning id, tenant_id, principal_id
    ),
    certified as (
      ${INSERT_CERTIFICATE} select $3, tenant_id, principal_id, 'mcp_approval', id, null, $4 from closed
    )
    select pg_notify('${APPROVALS_CHANNEL}', id::text) from closed`,
};

/**
 * Revokes every open approval, or those with a vote or grant signed by one key, so that each call is asked for anew.
 * Answers how many.
 */
export async function voidApprovals(query: Query, notary: Notary, why: string, signedBy?: string): Promise<number> {
  let voided = 0;
  for (const approval of await query<OpenApproval>(READ, [signedBy])) {
    const { content_hash, body } = notary.keyring.sign<"mcp_approval">({
      ...headerFor(notary, approval.tenant_id),
      kind: "mcp_approval",
      event: "revocation",
      approver: null,
      policy: { digest: approval.policy, rule: approval.rule },
      mcp: { ...subject(approval), approval_id: approval.id, approved_digests: approval.digests },
    });
    voided += (await query(revoke, [approval.id, Buffer.from(why), content_hash, body])).length;
  }
  return voided;
}
