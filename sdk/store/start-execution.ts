import { USE_COLUMNS, USE_TYPES } from "./allowances.ts";
import type { Statement } from "./database.ts";
import { bytes } from "./group-commit.ts";
import { joinedBy } from "./joined-keys.ts";
import { RESERVATION_COLUMNS, RESERVATION_TYPES, type Reservation } from "./read-rations.ts";
import {
  CALL_COLUMNS,
  CALL_TYPES,
  INSERT_CERTIFICATE,
  unindexed,
  type CertificateColumns,
  type Execution,
} from "./rows.ts";
import { stopOver } from "./stops.ts";

export interface ExecutionStart extends Execution, CertificateColumns, Partial<Reservation> {
  readonly gateway_id: string | null;
  readonly session_id: Uint8Array | null;
  /** From the signed grant, so that editing the approval's row cannot lengthen its life. */
  readonly grant_expires_at: string | null;
  readonly not_after: string;
  readonly deadline: string;
  readonly retention_ms: number | undefined;
}

/** What every call `w` must pass: it is in time, and not stopped, fenced, denied or withheld. */
const UNHINDERED = `w.not_after > clock_timestamp()
  and ${stopOver("w.tenant_id", "w.principal_id", "w.server")} is null
  and not exists (
    select from onceover.executions fence
    where fence.intent_key = w.intent_key collate "C" and fence.fenced_until > clock_timestamp() offset 0)
  and not exists (
    select from onceover.approvals denial
    where denial.intent_key = w.intent_key collate "C" and ${unindexed("denial.principal_id = w.principal_id")}
      and denial.denied_until > clock_timestamp() offset 0)
  and not exists (
    select from onceover.pins pin
    where w.run_by = 'gateway' and pin.tenant_id = w.tenant_id and pin.server = w.server
      and (pin.all_withheld or w.tool = any (pin.withheld_tools)) offset 0)`;

/** What every start has: as it is given, as columns, and as their values. */
const TYPES = `id uuid, ${CALL_TYPES}, repeatable boolean, run_by text, gateway_id uuid, not_after timestamptz,
  deadline timestamptz, labels json, labelling int[], retention_ms float8, session_id int[], content_hash text, body int[]`;
const COLUMNS = `id, ${CALL_COLUMNS}, slot, repeatable, run_by, gateway_id, decision_hash, deadline, session_id, labels,
  labelling, retention`;
const VALUES = `id, ${CALL_COLUMNS}, case when not repeatable then call_key end, repeatable, run_by, gateway_id, content_hash,
  deadline, ${bytes("session_id")}, labels, ${bytes("labelling")}, retention_ms * interval '1 millisecond'`;

/**
 * The commit that single use rests on: it consumes the approval, records the execution and stores its ALLOW, or
 * does none of them. The row lock orders it against a revocation. The unique indexes on approval, slot,
 * idempotency key and business key decide every race, within this statement as between replicas. A trigger rolls it
 * back if it takes a budget over its limit, and another if its allowance has ended.
 * Rows go in in the order of their locks, or replicas would deadlock.
 */
export const startExecution = {
  name: "start_execution",
  text: `
    with wanted as (
      select * from json_to_recordset($1::json) as w(
        ${TYPES}, approval_id uuid, grant_expires_at timestamptz, idempotency_key text, ${RESERVATION_TYPES}, ${USE_TYPES})
      where ${UNHINDERED} and (w.idempotency_key is null or ${joinedBy("w.idempotency_key")} is null)
    ),
    granted as (
      select id from onceover.approvals
      where id = any (array(select approval_id from wanted where grant_expires_at > clock_timestamp()))
        and ${unindexed("status = 'approved' and expires_at > clock_timestamp()")}
      order by id
      for update
    ),
    started as (
      insert into onceover.executions (${COLUMNS}, approval_id, idempotency_key, ${RESERVATION_COLUMNS}, ${USE_COLUMNS})
      select ${VALUES}, approval_id, idempotency_key, ${RESERVATION_COLUMNS}, ${USE_COLUMNS}
      from wanted
      where approval_id is null or approval_id in (select id from granted)
      order by budget_key, once_key, call_key
      on conflict do nothing
      returning id, approval_id
    ),
    consumed as (
      update onceover.approvals set status = 'consumed', ended_at = clock_timestamp(), version = version + 1
      where id = any (array(select approval_id from started where approval_id is not null))
    ),
    certified as (
      ${INSERT_CERTIFICATE}
      select content_hash, tenant_id, principal_id, 'mcp_execution', approval_id, id, ${bytes("body")}
      from wanted where id in (select id from started)
    )
    select id from started`,
};

/** The same for calls that use nothing up. PostgreSQL sets up each part of a statement, whether or not a row gets there. */
export const startPlainExecution = {
  name: "start_execution_plain",
  text: `
    with wanted as (select * from json_to_recordset($1::json) as w(${TYPES}) where ${UNHINDERED}),
    started as (
      insert into onceover.executions (${COLUMNS})
      select ${VALUES} from wanted order by call_key
      on conflict do nothing
      returning id
    )
    ${INSERT_CERTIFICATE}
    select content_hash, tenant_id, principal_id, 'mcp_execution', null, id, ${bytes("body")}
    from wanted where id in (select id from started)
    returning execution_id as id`,
};

/** Whether it spends an approval, an allowance, a key or a budget. */
export function usesUp(row: ExecutionStart): boolean {
  return Boolean(row.approval_id ?? row.allowance_id ?? row.idempotency_key ?? row.once_key ?? row.budget_key);
}

export function startOf(rows: readonly ExecutionStart[]): Statement {
  return rows.some(usesUp) ? startExecution : startPlainExecution;
}
