/** The SQL of the one read that a decision rests on. The read permits nothing: the commit looks at the rows again. */
import type { Statement } from "./database.ts";
import { CONSUMER, holderOf } from "./execution-keys.ts";
import { joinedBy } from "./joined-keys.ts";
import { pendingCounts } from "./open-request.ts";
import { allowancesFor } from "./read-allowances.ts";
import { APPROVAL_COLUMNS, CALL_TYPES, unindexed } from "./rows.ts";
import { unlessLarge } from "./slices.ts";

/** A check's part in the read and the commit. */
export interface CheckSql {
  readonly name: string;
  /** SQL for what it needs to know of the call `w`. It is part of the snapshot, and reaches `judge` as `found`. */
  readonly sql?: string;
  /** The commit runs that same SQL, and starts nothing unless it gives null. */
  readonly guardsCommit?: true;
  /** The columns that it adds to `w`, with their types. Those in `stored` become columns of the execution. */
  readonly columns?: Readonly<Record<string, string>>;
  readonly stored?: readonly string[];
}

/** SQL for an EarlierExecution, from the row `e`. An erased one is taken for the call `w`, which so cannot use its key. */
function earlier(condition: string, stillOwed = "true"): string {
  return `(select to_json(found) from (
    select id, outcome, repeatable, run_by, round, resolution,
      case when erasure is null then call_key else w.call_key end as call_key,
      result is not null and coalesce(late_outcome, outcome) in ('SUCCEEDED', 'FAILED') as has_answer,
      case when undelivered_until > clock_timestamp() then ${stillOwed} else false end as undelivered
    from onceover.executions e where ${condition} limit 1) found)`;
}

/** SQL for the `column` of the one approval that is open for the call `w`. */
export function openApproval(column: string): string {
  return `(select ${column} from onceover.approvals where call_key = w.call_key and status in ('pending', 'approved'))`;
}

/** The columns that the checks add to `w`, each after a comma. */
export function checkTypes(checks: readonly CheckSql[]): string {
  const columns = checks.flatMap((check) => Object.entries(check.columns ?? {}));
  return columns.map(([name, type]) => `, ${name} ${type}`).join("");
}

/**
 * After "write A" is cancelled and "write B" runs, "write A" is a new call, and the kept result would be wrong. So under
 * `replay: latest` it is given up once its caller has sent the server another call, or anyone has sent one that writes.
 */
const IS_LATEST = `not (w.only_latest and exists (
  select from onceover.executions later
  where later.tenant_id = w.tenant_id and later.id > e.id and later.server = w.server and later.outcome <> 'NOT_DISPATCHED'
    and (not later.repeatable or (later.principal_id = w.principal_id and later.person_key is not distinct from w.person_key))
  offset 0))`;

/** Nothing is read of someone else's approval, even where two people share an agent's name. */
export function snapshotStatement(checks: readonly CheckSql[]): Statement {
  const found = checks.flatMap(({ name, sql }) => (sql ? `'${name}', ${sql}` : []));
  const text = `
    with asked as (
      select * from rows from (json_to_recordset($1::json) as (
        ${CALL_TYPES}, run_by text, claimed boolean, approval_id uuid, execution_id uuid, idempotency_key text collate "C",
        allowance_tool text, only_latest boolean ${checkTypes(checks)})) with ordinality
    ),
    waiting as materialized (${pendingCounts("asked")})
    select ${APPROVAL_COLUMNS},
      ${unlessLarge("request", "case when a.status = 'approved' then a.request end")},
      (select body from onceover.certificates where a.status = 'approved' and content_hash = a.grant_hash collate "C") as "grant",
      ${earlier(`id = ${CONSUMER}`)} as consumer,
      case when w.idempotency_key is not null then
        ${earlier(`id = coalesce(${holderOf("idempotency_key", "w.idempotency_key")}, ${joinedBy("w.idempotency_key")})`)} end as keyed,
      ${earlier(`id = ${holderOf("slot", "w.call_key")}`, IS_LATEST)} as holder,
      ${earlier("id = w.execution_id")} as continued,
      ${allowancesFor("w.tenant_id", "w.principal_id", "w.server", "w.allowance_tool")} as allowances,
      case when a.id is null
        then (select pending from waiting where (tenant_id, principal_id) = (w.tenant_id, w.principal_id)) else 0 end as pending,
      (select person_key is distinct from w.person_key from onceover.approvals
        where id = w.approval_id and ${unindexed("(tenant_id, principal_id) = (w.tenant_id, w.principal_id)")}) as claims_anothers,
      json_build_object(${found.join(", ")}) as found
    from asked w
    left join lateral (
      select * from onceover.approvals where id = case when w.claimed then w.approval_id else ${openApproval("id")} end offset 0
    ) a on (a.tenant_id, a.principal_id) = (w.tenant_id, w.principal_id) and a.person_key is not distinct from w.person_key
    order by w.ordinality`;
  return { name: "read_snapshots", text };
}
