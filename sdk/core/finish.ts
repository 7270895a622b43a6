/** How an execution ends: one outcome, and for an unknown one, one resolution. Nothing here makes an approval usable again. */
import { READ_BACK, type ContentOf } from "../evidence/certificate.ts";
import type { Signed } from "../keys/keyring.ts";
import { labelColumn } from "../policy/record.ts";
import { GRACE } from "../store/delivery.ts";
import { freeSlots, keyColumns } from "../store/execution-keys.ts";
import { bytes, pack } from "../store/packed-rows.ts";
import {
  amongIds,
  INSERT_SALTED_CERTIFICATE,
  noteBytes,
  unindexed,
  type Execution,
  type ExecutionRow,
  type Refusal,
} from "../store/rows.ts";
import type { Kernel, Signer } from "./kernel.ts";
import { header, subject } from "./sign.ts";

type Ending = Pick<
  ContentOf<"mcp_outcome">,
  "result_digest" | "withheld" | "redacted" | "differed" | "labels" | "labels_missing"
>;

function aboutExecution(signer: Signer, execution: Execution) {
  return {
    decision: execution.decision_hash,
    ...header(signer, execution.tenant_id),
    version: execution.certificate_version,
    mcp: { approval_id: execution.approval_id, execution_id: execution.id, ...subject(execution) },
  };
}

export function signOutcome(
  signer: Signer,
  execution: Execution,
  said: Ending & Pick<ContentOf<"mcp_outcome">, "outcome" | "reported_by" | "http_status">,
): Signed<"mcp_outcome"> {
  return signer.keyring.sign<"mcp_outcome">({ kind: "mcp_outcome", ...aboutExecution(signer, execution), ...said });
}

/**
 * `outcome_hash is null` admits one outcome. An unknown one keeps the slot, and fences the intent until it is resolved.
 * The trigger `file_at_once` moves it to `past_executions`.
 */
export const outcomeStatement = {
  name: "end_execution",
  text: `
    with reported as (
      select * from json_to_recordset($1::json) as r(
        id uuid, outcome text, result int[], undelivered boolean, version integer, labels json, content_hash text,
        body int[], salts json, refusal json)
    ),
    ended as (
      update onceover.running_executions e set
        outcome = r.outcome, outcome_hash = r.content_hash, ended_at = clock_timestamp(), version = e.version + 1,
        interim = null, refusal = r.refusal, labels = coalesce(r.labels, e.labels), result = ${bytes("r.result")},
        confirmation = case when r.outcome = 'OUTCOME_UNKNOWN' then e.confirmation end,
        undelivered_until = case when r.undelivered then clock_timestamp() + ${GRACE} end,
        fenced_until = case when r.outcome = 'OUTCOME_UNKNOWN' and not (e.start).repeatable then timestamptz 'infinity' end,
        idempotency_key = case when r.outcome not in ('NOT_DISPATCHED', 'REFUSED') then e.idempotency_key end
      from reported r
      where e.${amongIds("reported")} and e.id = r.id
        and e.outcome_hash is null and (r.version is null or r.version = e.version)
      returning ${keyColumns("(e.start)")}, e.tenant_id, (e.start).principal_id, r.content_hash, r.body, r.salts,
        e.fenced_until is null and e.undelivered_until is null as frees_slot
    ),
    ${freeSlots("ended")}
    ${INSERT_SALTED_CERTIFICATE}
    select content_hash, tenant_id, principal_id, 'mcp_outcome', approval_id, id, ${bytes("body")}, salts from ended
    returning execution_id as id`,
};

export interface KeptResult {
  /** The sealed answer, where some later caller may be owed it. */
  readonly result: Uint8Array | null;
  /** Every caller has gone, so it answers the next identical call. */
  readonly undelivered?: boolean;
  /** Given, the execution is ended only if nothing about it has changed since. */
  readonly version?: number;
  readonly refusal?: Refusal | undefined;
}

/** False if the execution has an outcome already. */
export async function commitOutcome(
  kernel: Kernel,
  { certificate, ...signed }: Signed<"mcp_outcome">,
  kept: KeptResult,
): Promise<boolean> {
  const { outcome, mcp } = certificate.content;
  const row = { id: mcp.execution_id, outcome, labels: labelColumn(certificate.content), ...kept, ...signed };
  // Giving an amount back locks its budget. A group would lock several in no set order, and could deadlock with a start.
  const ended = await kernel.database.commitInGroup(outcomeStatement, row, { alone: outcome === "NOT_DISPATCHED" });
  if (ended) kernel.executionWaiters.wake(row.id);
  return ended;
}

/** The first resolution stands. One late answer may be added beside it, and if either says that the call ran, it is fenced. */
export const resolutionStatement = {
  name: "resolve_execution",
  text: `
    with resolved as (
      update onceover.past_executions e set
        resolution = coalesce(e.resolution, r.resolution), resolved_by = coalesce(e.resolved_by, r.resolved_by),
        note = coalesce(e.note, ${bytes("r.note")}), late_outcome = r.late_outcome, version = e.version + 1,
        result = coalesce(${bytes("r.result")}, e.result), labels = coalesce(r.labels, e.labels),
        fenced_until = case
          when e.resolution = 'executed' then e.fenced_until
          when r.resolution = 'executed' and not e.repeatable then clock_timestamp() + ${GRACE} end,
        idempotency_key = case when coalesce(e.resolution, r.resolution) = 'executed' then e.idempotency_key end
      from json_to_record($1::json -> 0) as r(
        id uuid, version integer, resolution text, resolved_by text, note int[], late_outcome text, result int[],
        labels json, content_hash text, body int[], salts json)
      where e.id = r.id and e.version = r.version and ${unindexed("e.outcome = 'OUTCOME_UNKNOWN'")}
        and e.late_outcome is null and (e.resolution is null or r.late_outcome is not null)
      returning ${keyColumns("e")}, e.tenant_id, e.principal_id, r.content_hash, r.body, r.salts, true as frees_slot
    ),
    ${freeSlots("resolved")}
    ${INSERT_SALTED_CERTIFICATE}
    select content_hash, tenant_id, principal_id, 'mcp_resolution', approval_id, id, ${bytes("body")}, salts from resolved
    returning 1`,
};

/** Undefined if the execution has changed since it was read. */
export async function commitResolution(
  kernel: Kernel,
  execution: ExecutionRow,
  said: Ending & Pick<ContentOf<"mcp_resolution">, "resolution" | "reported_by" | "approver" | "late" | "read_back">,
  kept: { readonly note?: string | undefined; readonly result?: Uint8Array | null },
): Promise<Signed<"mcp_resolution">["certificate"] | undefined> {
  const content = { ...aboutExecution(kernel, execution), ...said, kind: "mcp_resolution" } as const;
  const { certificate, ...signed } = kernel.keyring.sign<"mcp_resolution">(content);
  const row = {
    ...signed,
    id: execution.id,
    version: execution.version,
    resolution: said.resolution,
    resolved_by: said.approver?.id ?? (said.read_back ? READ_BACK : `${said.reported_by} (late answer)`),
    late_outcome: said.late?.outcome,
    labels: said.late && labelColumn(said),
    note: noteBytes(kept.note),
    result: kept.result,
    // A late answer must not bring back what was erased. An erasure changes `version`, so this is not out of date.
    ...(execution.erasure && { result: null, salts: undefined }),
  };
  return (await kernel.database.query(resolutionStatement, pack([row]))).length > 0 ? certificate : undefined;
}
