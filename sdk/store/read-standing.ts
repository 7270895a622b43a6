import type { Resolution } from "../evidence/certificate.ts";
import type { Database } from "./database.ts";
import { joinedBy } from "./joined-keys.ts";
import { pendingCounts } from "./open-approval.ts";
import { allowancesFor, type AllowanceRow } from "./read-allowances.ts";
import { APPROVAL_COLUMNS, isId, unindexed, type ApprovalRow, type CallColumns, type ExecutionRow } from "./rows.ts";
import { sharedRead } from "./shared-read.ts";
import { stopOver, type StopScope } from "./stops.ts";

/** An earlier execution that bears on a call. */
export interface Earlier extends Pick<ExecutionRow, "id" | "call_key" | "outcome" | "repeatable" | "run_by"> {
  readonly resolution: Resolution | null;
  /** An answer of the upstream's is stored, whether it came in time or late. */
  readonly has_answer: boolean;
  readonly undelivered: boolean;
}

/** All that the database knows about one call, from one snapshot. */
export interface Standing {
  /** The approval that was named, or else the open one for this call. `request` is read only once it is granted. */
  readonly approval: (ApprovalRow & { readonly grant: Buffer | null }) | undefined;
  /** The execution that consumed `approval`. */
  readonly consumer: Earlier | null;
  /** The execution that has the caller's idempotency key. */
  readonly keyed: Earlier | null;
  /** The execution that has this call's slot. */
  readonly holder: Earlier | null;
  /** An execution of the same intent, by anyone in the tenant, that fences it. An unresolved one comes first. */
  readonly fence: Earlier | null;
  readonly denial: { readonly id: string; readonly note: string | null; readonly replaced_by: string | null } | null;
  readonly stop: StopScope | null;
  /** Those in force for this agent and tool. Looked up only for a call that its rule leaves to a person. */
  readonly allowances: readonly AllowanceRow[] | null;
  /** How many of the agent's requests are pending. Counted only when there is no `approval`. */
  readonly pending: number;
}

export function earlier(condition: string): string {
  return `(select to_json(e) from (
    select id, call_key, outcome, repeatable, run_by, resolution,
      result is not null and coalesce(late_outcome, outcome) in ('SUCCEEDED', 'FAILED') as has_answer,
      coalesce(undelivered_until > clock_timestamp(), false) as undelivered
    from onceover.executions where ${condition} limit 1) e)`;
}

export function denialWhere(key: string, principal: string): string {
  return `(select json_build_object('id', id, 'note', encode(note, 'hex'), 'replaced_by', replaced_by)
    from onceover.approvals where ${key} and ${unindexed(`principal_id = ${principal} and denied_until > clock_timestamp()`)} limit 1)`;
}

/** Its note comes from the database in hex. */
export function readDenial(denial: Standing["denial"]): Standing["denial"] {
  return denial && { ...denial, note: denial.note && Buffer.from(denial.note, "hex").toString() };
}

/** `tool` is given only where allowances are to be looked up. */
interface Asked extends Pick<CallColumns, "tenant_id" | "principal_id" | "server" | "call_key" | "intent_key"> {
  readonly tool: string | null;
  readonly named: boolean;
  readonly approval_id: string | null;
  readonly idempotency_key: string | null;
}

const statement = {
  name: "read_standings",
  text: `
    with asked as (
      select * from rows from (json_to_recordset($1::json) as (
        tenant_id text, principal_id text, server text, tool text, call_key text collate "C", intent_key text collate "C",
        named boolean, approval_id uuid, idempotency_key text collate "C")) with ordinality
    ),
    waiting as materialized (${pendingCounts("asked")})
    select ${APPROVAL_COLUMNS}, w.ordinality::integer as place,
      case when a.status = 'approved' then a.request end as request,
      (select body from onceover.certificates where a.status = 'approved' and content_hash = a.grant_hash collate "C")
        as "grant",
      case when a.allowance_id is null then ${earlier("approval_id = a.id")} else ${earlier("request_id = a.id")} end
        as consumer,
      case when w.idempotency_key is not null then coalesce(
        ${earlier("idempotency_key = w.idempotency_key")}, ${earlier(`id = ${joinedBy("w.idempotency_key")}`)}) end as keyed,
      ${earlier("slot = w.call_key")} as holder,
      ${earlier("intent_key = w.intent_key and fenced_until > clock_timestamp() order by fenced_until desc")} as fence,
      ${denialWhere("intent_key = w.intent_key and denied_until is not null", "w.principal_id")} as denial,
      ${stopOver("w.tenant_id", "w.principal_id", "w.server")} as stop,
      ${allowancesFor("w.tenant_id", "w.principal_id", "w.server", "w.tool")} as allowances,
      case when a.id is null
        then (select pending from waiting where (tenant_id, principal_id) = (w.tenant_id, w.principal_id)) else 0 end as pending
    from asked w
    left join lateral (
      select * from onceover.approvals
      where id = case when w.named then w.approval_id else (
        select id from onceover.approvals where call_key = w.call_key and status in ('pending', 'approved')) end
      offset 0) a on a.tenant_id = w.tenant_id and a.principal_id = w.principal_id`,
};

type Row = Omit<Standing, "approval"> & { readonly place: number } & (
    | NonNullable<Standing["approval"]>
    | { readonly id: null }
  );

const read = sharedRead(async (database, asked: Asked[]) => {
  const rows = await database.query<Row>(statement, [JSON.stringify(asked)]);
  return rows.sort((one, other) => one.place - other.place);
});

export async function readStanding(
  database: Database,
  { tenant_id, principal_id, server, tool, call_key, intent_key }: CallColumns,
  approvalId: string | undefined,
  idempotencyKey: string | null,
  needsPerson: boolean,
): Promise<Standing> {
  const row = await read(database, {
    tenant_id,
    principal_id,
    server,
    tool: needsPerson ? tool : null,
    call_key,
    intent_key,
    named: approvalId !== undefined,
    approval_id: approvalId !== undefined && isId(approvalId) ? approvalId : null,
    idempotency_key: idempotencyKey,
  });
  const { consumer, keyed, holder, fence, stop, allowances, pending } = row;
  const approval = row.id === null ? undefined : row;
  return { approval, consumer, keyed, holder, fence, denial: readDenial(row.denial), stop, allowances, pending };
}
