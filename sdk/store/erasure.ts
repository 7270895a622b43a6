/** The statements of an erasure. This is the one list of the places where a call's content rests. */
import type { Digests } from "../binding/digests.ts";
import type { Query } from "./database.ts";
import { fileNow } from "./filing.ts";
import { SELECT_ALLOWANCE, type AllowanceRecord } from "./read-allowances.ts";
import { amongIds, APPROVAL_COLUMNS, EXECUTION_COLUMNS, INSERT_CERTIFICATE } from "./rows.ts";
import type { ApprovalRow, CertificateColumns, Erasure, ExecutionRow } from "./rows.ts";

/** Those of the ids that are the tenant's requests, executions or blocks. */
export async function readKnownIds(query: Query, tenant: string, ids: readonly string[]): Promise<string[]> {
  const each = ["approvals", "executions", "blocks"].map(
    (table) => `select id, tenant_id from onceover.${table} where id = any ($2::uuid[])`,
  );
  const text = `select id from (${each.join(" union all ")} offset 0) calls where tenant_id = $1`;
  return (await query<{ id: string }>(text, [tenant, ids])).map(({ id }) => id);
}

/** These ids, and all that an execution, an edit or approving again ties to them. */
export async function readLinkedIds(query: Query, ids: readonly string[]): Promise<string[]> {
  const rows = await query<{ id: string }>(
    `with recursive calls (id) as (
      select unnest($1::uuid[])
      union select linked.id from calls, lateral (
        select unnest(array[approval_id, request_id, renewed_as]) from onceover.executions where id = calls.id
        union all select execution_id from onceover.execution_keys where approval_id = calls.id
        union all select execution_id from onceover.execution_keys where request_id = calls.id
        union all select id from onceover.executions where renewed_as = calls.id
        union all select replaced_by from onceover.approvals where id = calls.id
        union all select id from onceover.approvals where replaced_by = calls.id) as linked (id)
      where linked.id is not null
    )
    select id from calls order by id`,
    [ids],
  );
  return rows.map(({ id }) => id);
}

/** In the order in which a start locks them. Until the transaction ends, none of them can be spent. */
export function lockApprovals(query: Query, ids: readonly string[]): Promise<Omit<ApprovalRow, "request">[]> {
  const text = `select ${APPROVAL_COLUMNS} from onceover.approvals a where id = any ($1::uuid[]) order by id for update`;
  return query(text, [ids]);
}

/** With the lookups that were made for any of these calls, but for those that are under way. */
export function readExecutionsToErase(query: Query, ids: readonly string[]): Promise<ExecutionRow[]> {
  return query(
    `select ${EXECUTION_COLUMNS} from onceover.executions where id = any ($1::uuid[])
    union all select ${EXECUTION_COLUMNS} from onceover.executions
    where lookup_of = any (${CALL_KEYS}) and id <> all ($1) and outcome <> 'DISPATCHED' and erasure is null`,
    [ids],
  );
}

const CALL_KEYS = `array(
  select call_key from onceover.approvals where id = any ($1::uuid[])
  union select call_key from onceover.executions where id = any ($1)
  union select call_key from onceover.blocks where id = any ($1))`;

/** SQL for the hashes of the allowances that were given on seeing these requests. A condition can quote their arguments. */
function givenFrom(ids: string): string {
  return `array(select content_hash from onceover.certificates where approval_id = any (${ids}) and kind = 'trust_change')`;
}

export function readAllowancesFrom(
  query: Query,
  tenant: string,
  ids: readonly string[],
): Promise<(AllowanceRecord & { readonly request_id: string })[]> {
  const text = `select *, (select approval_id from onceover.certificates where content_hash = given.content_hash) as request_id
    from (${SELECT_ALLOWANCE} where l.tenant_id = $1 and l.content_hash = any (${givenFrom("$2::uuid[]")})) given`;
  return query(text, [tenant, ids]);
}

export interface ErasureRow extends CertificateColumns {
  readonly tenant: string;
  readonly ids: readonly string[];
  /** By id, what takes the place of the plain digests of each request, execution and lookup. */
  readonly digests: Readonly<Record<string, Digests>>;
  readonly erasure: Erasure;
}

/**
 * It leaves all that keeps a call from running twice: statuses, fences, slots, denials, idempotency keys, business keys
 * and amounts under a budget. The new `version` sends a vote or a resolution that was under way back to read its row.
 */
const ERASE = `
  with blinded as (select key::uuid as id, value as digests from json_each($2::json)),
  requests as (
    update onceover.approvals a
    set request = null, note = case when closed_by is null then note end, digests = blinded.digests,
      erasure = coalesce(erasure, $3::json), version = version + 1
    from blinded where a.id = any ($1::uuid[]) and a.id = blinded.id
  ),
  votes as (update onceover.votes set note = null where approval_id = any ($1)),
  executions as (
    update onceover.past_executions e
    set result = null, session_id = null, confirmation = null, read_back = null, loss = null, note = null,
      digests = blinded.digests, erasure = coalesce(erasure, $3::json), version = version + 1
    from blinded where e.${amongIds("blinded")} and e.id = blinded.id
    returning e.id
  ),
  blocks as (
    update onceover.blocks
    set request = null, call_key = null, lookup_of = case when lookup_of is not null then 'erased' end,
      erasure = coalesce(erasure, $3::json)
    where id = any ($1) or coalesce(approval_id, cause_id) = any ($1) or lookup_of = any (${CALL_KEYS})
    returning id, content_hash
  ),
  kept as (delete from onceover.kept_calls where id = any ($1 || array(select id from blocks))),
  conditions as (
    update onceover.allowances set words = null where tenant_id = $4 and content_hash = any (${givenFrom("$1")})
  ),
  salts as (
    update onceover.certificates set salts = null
    where salts is not null and (approval_id = any ($1) or execution_id = any (array(select id from executions))
      or content_hash = any (array(select content_hash from blocks) collate "C"))
  ),
  chats as (
    insert into onceover.outbox (tenant_id, receiver, event, subject)
    select r.tenant_id, r.name, 'approval.requested', m.approval_id::text
    from onceover.slack_messages m join onceover.receivers r on r.tenant_id = $4 and r.name = m.receiver
    where m.approval_id = any ($1)
  )
  ${INSERT_CERTIFICATE} values ($5, $4, null, 'trust_change', null, null, $6)`;

export async function commitErasure(query: Query, row: ErasureRow): Promise<void> {
  const { ids, digests, erasure, tenant, content_hash, body } = row;
  await fileNow(query, Object.keys(digests));
  // A late answer that is being committed goes first, so that the next statement sees its salts.
  await query("select from onceover.past_executions where id = any ($1::uuid[]) order by id for update", [ids]);
  await query(ERASE, [ids, JSON.stringify(digests), JSON.stringify(erasure), tenant, content_hash, body]);
}
