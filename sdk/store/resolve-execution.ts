import type { Outcome, Resolution } from "../evidence/certificate.ts";
import type { Database } from "./database.ts";
import { GRACE } from "./end-execution.ts";
import { bytes, pack } from "./group-commit.ts";
import { INSERT_CERTIFICATE, type CertificateColumns, type LabelColumn } from "./rows.ts";

export interface ExecutionResolution extends CertificateColumns {
  readonly id: string;
  readonly version: number;
  readonly resolution: Resolution;
  readonly resolved_by: string;
  readonly note: Uint8Array | null;
  readonly late_outcome: Outcome | null;
  readonly result: Uint8Array | null;
  readonly labels?: LabelColumn | undefined;
}

/** The first resolution stands. A late answer is added beside it, and if either says that the call ran, it is fenced. */
const statement = {
  name: "resolve_execution",
  text: `
    with resolved as (
      update onceover.executions e set
        resolution = coalesce(e.resolution, r.resolution),
        resolved_by = coalesce(e.resolved_by, r.resolved_by),
        note = coalesce(e.note, ${bytes("r.note")}),
        late_outcome = r.late_outcome,
        result = coalesce(${bytes("r.result")}, e.result),
        version = e.version + 1,
        labels = coalesce(r.labels, e.labels),
        slot = null,
        fenced_until = case
          when e.resolution = 'executed' then e.fenced_until
          when r.resolution = 'executed' and not e.repeatable then clock_timestamp() + ${GRACE} end,
        idempotency_key = case when coalesce(e.resolution, r.resolution) = 'executed' then e.idempotency_key end
      from json_to_record($1::json -> 0) as r(
        id uuid, version integer, resolution text, resolved_by text, note int[], late_outcome text, result int[],
        labels json, content_hash text, body int[])
      where e.id = r.id and e.version = r.version and e.outcome = 'OUTCOME_UNKNOWN' and e.late_outcome is null
        and (e.resolution is null or r.late_outcome is not null)
      returning e.id, e.tenant_id, e.principal_id, e.approval_id, r.content_hash, r.body
    )
    ${INSERT_CERTIFICATE}
    select content_hash, tenant_id, principal_id, 'mcp_resolution', approval_id, id, ${bytes("body")} from resolved
    returning 1`,
};

export async function resolveExecution(database: Database, resolution: ExecutionResolution): Promise<boolean> {
  return (await database.query(statement, pack([resolution]))).length > 0;
}
