import { bytes } from "./group-commit.ts";
import { CALL_COLUMNS, CALL_TYPES, type CallColumns, type LabelColumn } from "./rows.ts";

export interface ApprovalOpening extends CallColumns {
  readonly id: string;
  readonly request: Uint8Array;
  readonly rule: string;
  readonly quorum: number;
  readonly ttl_ms: number;
  readonly max_pending: number;
  readonly labels?: LabelColumn | undefined;
  readonly retention_ms: number | undefined;
}

/**
 * SQL for how many requests wait for a person, of each agent that `rows` names. Each agent's are counted once,
 * in the order of the one index that holds nothing else.
 */
export function pendingCounts(rows: string): string {
  return `select tenant_id, principal_id, (
      select count(*)::integer from (
        select from onceover.approvals p
        where p.tenant_id = agents.tenant_id and p.principal_id = agents.principal_id
          and p.status = 'pending' and p.expires_at > statement_timestamp()
        order by p.expires_at offset 0) open) as pending
    from (select distinct tenant_id, principal_id from ${rows}) agents`;
}

/** Identical calls collide on the index of open approvals, so a person is asked once however many callers ask. */
export const openApproval = {
  name: "open_approval",
  text: `
    with opening as (
      select *, dense_rank() over (partition by tenant_id, principal_id order by call_key) as place
      from json_to_recordset($1::json) as r(
        id uuid, ${CALL_TYPES}, request int[], rule text, quorum integer, ttl_ms float8, max_pending integer,
        labels json, retention_ms float8)
    ),
    waiting as materialized (${pendingCounts("opening")})
    insert into onceover.approvals (id, ${CALL_COLUMNS}, request, rule, quorum, expires_at, labels, retention)
    select id, ${CALL_COLUMNS}, ${bytes("request")}, rule, quorum, clock_timestamp() + ttl_ms * interval '1 millisecond',
      labels, retention_ms * interval '1 millisecond'
    from opening join waiting using (tenant_id, principal_id)
    where place + pending <= max_pending
    order by call_key
    on conflict do nothing
    returning id`,
};
