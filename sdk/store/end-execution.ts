import type { Outcome } from "../evidence/certificate.ts";
import { bytes } from "./group-commit.ts";
import { INSERT_CERTIFICATE, type CertificateColumns, type LabelColumn } from "./rows.ts";

export interface ExecutionEnd extends CertificateColumns {
  readonly id: string;
  readonly outcome: Outcome;
  readonly result: Uint8Array | null;
  /** Every caller has gone, so the result is kept for the next identical call. */
  readonly undelivered: boolean;
  /** Given, the execution is ended only if nothing about it has changed since. */
  readonly version: number | null;
  readonly labels: LabelColumn | undefined;
}

/** How long an undelivered result waits, and how long a call that turned out to have run stays fenced. */
export const GRACE = "interval '10 minutes'";

/** An execution's one outcome. An unknown one fences the intent and keeps the slot until it is resolved. */
export const endExecution = {
  name: "end_execution",
  text: `
    with reported as (
      select * from json_to_recordset($1::json) as r(
        id uuid, outcome text, result int[], undelivered boolean, version integer, content_hash text, body int[],
        labels json)
    ),
    ended as (
      update onceover.executions e set
        outcome = r.outcome,
        outcome_hash = r.content_hash,
        ended_at = clock_timestamp(),
        version = e.version + 1,
        interim = null,
        labels = coalesce(r.labels, e.labels),
        result = ${bytes("r.result")},
        slot = case when r.undelivered or r.outcome = 'OUTCOME_UNKNOWN' then e.slot end,
        undelivered_until = case when r.undelivered then clock_timestamp() + ${GRACE} end,
        fenced_until = case when r.outcome = 'OUTCOME_UNKNOWN' and not e.repeatable then timestamptz 'infinity' end,
        idempotency_key = case when r.outcome <> 'NOT_DISPATCHED' then e.idempotency_key end
      from reported r
      where e.id = any (array(select id from reported)) and e.id = r.id
        and e.outcome_hash is null and (r.version is null or r.version = e.version)
      returning e.id, e.tenant_id, e.principal_id, e.approval_id, r.content_hash, r.body
    )
    ${INSERT_CERTIFICATE}
    select content_hash, tenant_id, principal_id, 'mcp_outcome', approval_id, id, ${bytes("body")} from ended
    returning execution_id as id`,
};
