/** The ways that an approval ends without being spent, and the end of a denial. */
import type { Database, Statement } from "./database.ts";
import { APPROVALS_CHANNEL } from "./notifications.ts";
import { firstBy, INSERT_CERTIFICATE, unindexed, type CertificateColumns } from "./rows.ts";

export type Closing = "denial" | "revocation" | "lift";

function transition(name: string, change: string, guard: string): Statement {
  return {
    name,
    text: `
      with closed as (
        update onceover.approvals set ${change}, version = version + 1
        from (select $4::text as person, $5::bytea as remark, $6::uuid as replacement, $7::text as business_key) as given
        where id = $1 and ${unindexed(guard)}
        returning id, tenant_id, principal_id
      ),
      certified as (
        ${INSERT_CERTIFICATE} select $2, tenant_id, principal_id, 'mcp_approval', id, null, $3 from closed
      )
      select pg_notify('${APPROVALS_CHANNEL}', id::text) from closed`,
  };
}

const statements: Record<Closing, Statement> = {
  denial: transition(
    "deny_approval",
    `status = 'denied', closed_by = person, note = remark, denied_until = expires_at, replaced_by = replacement,
      once_key = business_key, allowance_id = null, decided_at = clock_timestamp()`,
    "status in ('pending', 'approved') and grant_hash is null and expires_at > clock_timestamp()",
  ),
  revocation: transition(
    "revoke_approval",
    "status = 'revoked', ended_at = clock_timestamp(), closed_by = person, note = remark",
    "status = 'approved' and allowance_id is null and expires_at > clock_timestamp()",
  ),
  lift: transition("lift_denial", "denied_until = null", "denied_until > clock_timestamp()"),
};

export interface ApprovalClosing extends CertificateColumns {
  readonly id: string;
  readonly closing: Closing;
  readonly by: string | null;
  readonly note: Uint8Array | null;
  readonly replacedBy?: string | undefined;
  /** A denial holds for every call of the agent's with this business key. */
  readonly onceKey?: string | null;
}

export async function closeApproval(database: Database, row: ApprovalClosing): Promise<boolean> {
  const values = [row.id, row.content_hash, row.body, row.by, row.note, row.replacedBy, row.onceKey];
  return (await database.query(statements[row.closing], values)).length > 0;
}

const EXPIRED_AT_ONCE = 1000;

function expire(which: string): string {
  return `
    update onceover.approvals set status = 'expired', version = version + 1
    where id = any (array(
      select id from onceover.approvals where status in ('pending', 'approved') and ${which} for update skip locked))
    returning 1`;
}

const expireDue = {
  name: "expire_approvals",
  text: expire(`expires_at > $1 and expires_at <= statement_timestamp() ${firstBy("expires_at", EXPIRED_AT_ONCE)}`),
};
const expireOne = {
  name: "expire_approval",
  text: expire(`call_key = $1 and ${unindexed("expires_at <= statement_timestamp()")}`),
};

/**
 * Readers already treat these as expired. Marking them frees each call for a new request. It takes those that ran out
 * after `since`, and says whether that was all of them.
 */
export async function expireApprovals(database: Database, since: string): Promise<boolean> {
  return (await database.query(expireDue, [since])).length < EXPIRED_AT_ONCE;
}

export async function expireApprovalOf(database: Database, callKey: string): Promise<void> {
  await database.query(expireOne, [callKey]);
}
