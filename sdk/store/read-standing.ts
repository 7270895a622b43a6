import type { Resolution } from "../evidence/certificate.ts";
import type { Database } from "./database.ts";
import { joinedBy } from "./joined-keys.ts";
import { pendingCount } from "./open-approval.ts";
import { allowancesFor, type AllowanceRow } from "./read-allowances.ts";
import { APPROVAL_COLUMNS, isId, type ApprovalRow, type CallColumns, type ExecutionRow } from "./rows.ts";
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

export function denialWhere(condition: string): string {
  return `(select json_build_object('id', id, 'note', encode(note, 'hex'), 'replaced_by', replaced_by)
    from onceover.approvals where ${condition} and denied_until > clock_timestamp() limit 1)`;
}

/** Its note comes from the database in hex. */
export function readDenial(denial: Standing["denial"]): Standing["denial"] {
  return denial && { ...denial, note: denial.note && Buffer.from(denial.note, "hex").toString() };
}

function standing(name: string, approval: string): { name: string; text: string } {
  return {
    name,
    text: `
      select ${APPROVAL_COLUMNS},
        case when a.status = 'approved' then a.request end as request,
        (select body from onceover.certificates where a.status = 'approved' and content_hash = a.grant_hash collate "C")
          as "grant",
        case when a.allowance_id is null then ${earlier("approval_id = a.id")} else ${earlier("request_id = a.id")} end
          as consumer,
        coalesce(${earlier("idempotency_key = $5")}, ${earlier(`id = ${joinedBy("$5")}`)}) as keyed,
        ${earlier("slot = $3")} as holder,
        ${earlier("intent_key = $4 and fenced_until > clock_timestamp() order by fenced_until desc")} as fence,
        ${denialWhere("intent_key = $4 and principal_id = $2")} as denial,
        ${stopOver("$1", "$2", "$6")} as stop,
        ${allowancesFor("$1", "$2", "$6", "$7")} as allowances,
        case when a.id is null then ${pendingCount("$1", "$2")} else 0 end as pending
      from (select) as always
      left join (select * from onceover.approvals where ${approval} offset 0) a
        on a.tenant_id = $1 and a.principal_id = $2`,
  };
}

const ofOpenApproval = standing("read_standing", "call_key = $3 and status in ('pending', 'approved')");
const ofNamedApproval = standing("read_standing_named", "id = $8");

type Row = Omit<Standing, "approval"> & (NonNullable<Standing["approval"]> | { readonly id: null });

export async function readStanding(
  database: Database,
  call: CallColumns,
  approvalId: string | undefined,
  idempotencyKey: string | null,
  needsPerson: boolean,
): Promise<Standing> {
  const values = [call.tenant_id, call.principal_id, call.call_key, call.intent_key, idempotencyKey, call.server];
  values.push(needsPerson ? call.tool : null);
  const [row] = (await (approvalId === undefined
    ? database.query<Row>(ofOpenApproval, values)
    : database.query<Row>(ofNamedApproval, [...values, isId(approvalId) ? approvalId : null]))) as [Row];
  const { consumer, keyed, holder, fence, stop, allowances, pending } = row;
  const denial = readDenial(row.denial);
  return {
    approval: row.id === null ? undefined : row,
    consumer,
    keyed,
    holder,
    fence,
    denial,
    stop,
    allowances,
    pending,
  };
}
