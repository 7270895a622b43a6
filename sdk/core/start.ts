/** The commit that "at most once" rests on, and the only maker of a DispatchPermit. */
import { v7 as newId } from "uuid";
import { messageOf, StoreUnavailable } from "../errors.ts";
import { inputsDigest } from "../evidence/call.ts";
import { CERTIFICATE_VERSION, type Certificate } from "../evidence/certificate.ts";
import { newDispatchSecret } from "../keys/dispatch-secret.ts";
import { sealCall } from "../keys/kept-call.ts";
import { sha256 } from "../keys/sha256.ts";
import { stateBy } from "../policy/bound-state.ts";
import { labelColumn, labelsAtStart } from "../policy/record.ts";
import type { MayRun } from "../policy/verdict.ts";
import type { Statement } from "../store/database.ts";
import { changedNothing, lostRace } from "../store/database-errors.ts";
import { bytes } from "../store/packed-rows.ts";
import { joinedBy } from "../store/joined-keys.ts";
import { keepCalls } from "../store/kept-calls.ts";
import { checkTypes, openApproval } from "../store/read-snapshot.ts";
import {
  amongIds,
  CALL_TYPES,
  INSERT_SALTED_CERTIFICATE,
  SETTLED_AT_START,
  unindexed,
  type Execution,
} from "../store/rows.ts";
import { idempotencyKeyOf, readStored, sameIntent } from "./call.ts";
import type { Check, CheckColumns } from "./check.ts";
import type { Ground } from "./decide.ts";
import type { Kernel } from "./kernel.ts";
import type { Ruling } from "./ruling.ts";
import { header, instant, subject } from "./sign.ts";
import type { Snapshot, Submission } from "./submission.ts";

/** What may be sent, as it was committed. */
export interface Dispatch {
  readonly execution: Execution;
  /** Under a grant, the very text that the approver saw. */
  readonly argumentsJson: string;
  /** 0 for the call itself. A further round also carries the members of `inputsJson`. */
  readonly round: number;
  readonly inputsJson: string;
  readonly certificate: Certificate<"mcp_execution">;
  /** For a guarded server, which takes the certificate only together with this. It is stored nowhere. */
  readonly dispatchSecret: string | undefined;
  /** By the database's clock. Nothing is sent after it. */
  readonly notAfter: number;
}

/** Leave to send one request, once. The class is not exported, so only `start` can make one. */
class DispatchPermit {
  readonly dispatch: Dispatch;
  #used = false;

  constructor(dispatch: Dispatch) {
    this.dispatch = Object.freeze(dispatch);
  }

  /** True the first time only. Whoever sends the request calls this first. */
  use(): boolean {
    const isFirst = !this.#used;
    this.#used = true;
    return isFirst;
  }
}
export type { DispatchPermit };

/** The database did not say whether the commit landed. If it did, its outcome has to be NOT_DISPATCHED. */
export class StartInDoubt extends StoreUnavailable {
  readonly dispatch: Dispatch;

  constructor(dispatch: Dispatch, cause: unknown) {
    super(messageOf(cause), { cause });
    this.dispatch = dispatch;
  }
}

/**
 * For each call `w`, a statement records the start and stores the ALLOW, or does neither. `plain` is for a call with no
 * open request, `consuming` also consumes one, and `further` is for a further round.
 * - `unspent` locks the approval, so a revocation or another start either came before and is seen, or waits and finds it gone.
 * - `on conflict do nothing` drops a call that breaks a unique index: one execution for each approval, request, slot,
 *   idempotency key, and attempt under a business key. That decides races within one group as between replicas.
 * - Triggers roll it back if it takes a budget past its limit, or its allowance has ended.
 * Rows are locked in one order, or replicas would deadlock. No group has two rows with one `id`, so the `id` that comes
 * back names the one row that was applied.
 */
export function startStatements(checks: readonly Check[]): Kernel["statements"]["start"] {
  const settled = [...SETTLED_AT_START, ...checks.flatMap((check) => check.stored ?? [])];
  const guards = checks.flatMap(({ sql, guardsCommit }) => (guardsCommit ? `and (${sql}) is null` : []));
  const statement = (name: string, only: string, steps: string): Statement => ({
    name,
    text: `
      with wanted as (
        select * from json_to_recordset($1::json) as w(
          id uuid, ${CALL_TYPES}, round integer, certificate_version smallint, repeatable boolean, run_by text, gateway_id uuid,
          not_after timestamptz, deadline timestamptz, approval_id uuid, grant_hash text, grant_expires_at timestamptz,
          request_id uuid, observed json, allowance_id uuid, allowance_calls integer, allowance_until timestamptz,
          idempotency_key text collate "C", labels json, labelling int[], retention_ms float8, session_id int[],
          confirmation int[], rule text, lookup_of text, kept int[], content_hash text, body int[], salts json ${checkTypes(checks)})
        where ${only} and least(w.not_after, w.grant_expires_at) > clock_timestamp()
          and (w.idempotency_key is null or ${joinedBy("w.idempotency_key")} is null)
          ${guards.join("\n")}
      ),
      ${steps}
      ${INSERT_SALTED_CERTIFICATE}
      select content_hash, tenant_id, principal_id, 'mcp_execution', approval_id, id, ${bytes("body")}, salts
      from wanted where ${amongIds("started")}
      returning execution_id as id`,
  });

  const consumes = "coalesce(approval_id, request_id)";
  // A call that has an open request must consume it, or approving that would run the call a second time.
  const isFirstRound = `w.round = 0 and ${openApproval("id")} is not distinct from ${consumes}`;
  const record = (only: string) => `
    keyed as (
      insert into onceover.execution_keys (execution_id, approval_id, request_id, once_key, once_attempt, idempotency_key, slot)
      select id, approval_id, request_id, once_key, once_attempt, idempotency_key, case when not repeatable then call_key end
      from wanted w where ${only} order by once_key, once_attempt, call_key
      on conflict do nothing
      returning execution_id as id
    ),
    started as (
      insert into onceover.running_executions (
        id, tenant_id, gateway_id, deadline, idempotency_key, labels, labelling, session_id, confirmation,
        start.decision_hash, start.retention, start.${settled.join(", start.")})
      select id, tenant_id, gateway_id, deadline, idempotency_key, labels, ${bytes("labelling")}, ${bytes("session_id")},
        ${bytes("confirmation")}, content_hash, retention_ms * interval '1 millisecond', ${settled.join(", ")}
      from wanted where ${amongIds("keyed")} order by budget_key
      returning id, coalesce((start).approval_id, (start).request_id) as consumes, (start).allowance_id
    ),
    kept as (${keepCalls("id", `wanted where ${amongIds("started")}`)})`;

  const consume = `
    unspent as (
      select id, grant_hash from onceover.approvals
      where id = any (array(select ${consumes} from wanted))
        and ${unindexed("status in ('pending', 'approved') and expires_at > clock_timestamp()")}
      order by id for update
    ),
    ${record(`exists (select from unspent where unspent.id = ${consumes} and unspent.grant_hash is not distinct from w.grant_hash)`)},
    consumed as (
      update onceover.approvals a
      set status = 'consumed', allowance_id = started.allowance_id, ended_at = clock_timestamp(), version = version + 1
      from started where a.id = any (array(select consumes from started)) and ${unindexed("a.id = started.consumes")}
    )`;
  const moveOn = `
    started as (
      update onceover.running_executions e
      set round = w.round, gateway_id = w.gateway_id, deadline = w.deadline, interim = null, version = e.version + 1
      from wanted w where e.${amongIds("wanted")}
        and ${unindexed("e.id = w.id and (e.start).call_key = w.call_key and e.round = w.round - 1 and e.outcome_hash is null")}
      returning e.id
    )`;
  return {
    plain: statement("start_execution_plain", isFirstRound, record(`${consumes} is null`)),
    consuming: statement("start_execution", isFirstRound, consume),
    further: statement("start_round", "w.round > 0", moveOn),
  };
}

export interface Start {
  readonly ground: Ground;
  readonly verdict: MayRun;
  readonly policy: Ruling["policy"];
  readonly snapshot: Snapshot;
  readonly columns: CheckColumns;
}

/** Signs an ALLOW and commits it. Undefined means that a guard refused: nothing changed, and nobody sees the signature. */
export async function start(
  kernel: Kernel,
  { call, purpose }: Submission,
  { ground, verdict, policy, snapshot, columns }: Start,
): Promise<DispatchPermit | undefined> {
  const { database, keyring, lease, checks, statements } = kernel;
  const grant = ground.kind === "grant" ? ground.grant : undefined;
  const allowance = ground.kind === "allowance" ? ground.allowance : undefined;
  const further = purpose.kind === "continue" ? purpose : undefined;
  const runBy = purpose.kind === "run" ? purpose.runBy : "gateway";
  const id = further?.execution.id ?? newId();
  // A grant's request holds its arguments already, and a lookup's are part of its call's state.
  const kept = grant || further || call.lookup ? null : await sealCall(keyring.vault, id, call);

  const now = await lease.nowWhileHeld();
  const groundEnds = grant?.content.expires_at ?? allowance?.terms.expires_at;
  if (groundEnds !== undefined && now >= Date.parse(groundEnds)) return undefined;
  // It goes stale before other replicas can give this one up, so no call is sent after a person was told to look for it.
  const notAfter = Math.min(now + Math.floor(lease.length / 2), lease.until);

  const approvalId = further ? further.execution.approval_id : (grant?.content.mcp.approval_id ?? null);
  const version = further?.execution.certificate_version ?? grant?.content.version ?? allowance?.version;
  const { digests } = further?.execution ?? call.columns;
  const record = further ? undefined : verdict.record;
  const observed = approvalId === null ? (verdict.observed ?? further?.execution.observed) : undefined;
  const labels = record && labelsAtStart(record);
  const proof = runBy === "gateway" ? newDispatchSecret() : undefined;
  const { certificate, ...signed } = keyring.sign<"mcp_execution">({
    kind: "mcp_execution",
    ...header(kernel, call.columns.tenant_id, now),
    version: version ?? CERTIFICATE_VERSION,
    action: "ALLOW",
    reason_codes: [],
    policy,
    not_after: instant(notAfter),
    ...labels,
    ...stateBy(call.state),
    ...(call.lookup && { lookup: call.lookup.name }),
    ...(proof && { dispatch_digest: proof.digest }),
    ...(observed && { observed }),
    ...(grant && { grant: grant.hash }),
    ...(allowance && { allowance: allowance.hash }),
    ...(further && {
      round: { number: further.round, inputs_digest: inputsDigest(readStored(further.inputsJson), sha256) },
    }),
    mcp: {
      approval_id: approvalId,
      execution_id: id,
      ...subject(call.columns),
      authorization_consumed: approvalId !== null,
      approved_digests: approvalId === null ? null : digests,
      executed_digests: digests,
    },
  });
  const execution: Execution = further?.execution ?? {
    id,
    ...call.columns,
    certificate_version: certificate.content.version,
    decision_hash: signed.content_hash,
    repeatable: verdict.repeatable,
    run_by: runBy,
    approval_id: approvalId,
    request_id: grant ? null : (snapshot.approval?.id ?? null),
    allowance_id: allowance?.id ?? null,
    observed,
    idempotency_key: purpose.kind === "run" ? idempotencyKeyOf(call, purpose.idempotencyKey) : null,
    labels: labels && labelColumn(labels),
    labelling: record ? keyring.vault.seal(`labelling ${id}`, JSON.stringify(record)) : null,
  };
  const dispatch = {
    execution,
    argumentsJson: grant?.argumentsJson ?? sameIntent(call, further?.argumentsJson) ?? call.argumentsJson,
    round: further?.round ?? 0,
    inputsJson: further?.inputsJson ?? "{}",
    certificate,
    dispatchSecret: proof?.secret,
    notAfter,
  };
  const { sessionId } = call.caller;
  const row = {
    not_after: instant(notAfter),
    ...columns,
    ...execution,
    ...signed,
    // After `execution`, which for a further round is the stored row, with the round before.
    round: dispatch.round,
    gateway_id: runBy === "gateway" ? lease.gatewayId : null,
    // A gateway times its own calls out. The deadline is for one that fails to, so it comes a lease later.
    deadline: instant(now + call.server.timeout + (runBy === "gateway" ? lease.length : 0)),
    // The limits of a ground come from its signed certificate, so that editing a row cannot stretch them.
    grant_hash: grant?.hash,
    grant_expires_at: grant?.content.expires_at,
    allowance_calls: allowance?.terms.calls,
    allowance_until: allowance?.terms.expires_at,
    retention_ms: verdict.retention,
    rule: verdict.rule,
    kept,
    session_id: sessionId === null ? null : keyring.vault.seal(`session ${id}`, sessionId),
    confirmation: call.confirmation ? keyring.vault.seal(`confirmation ${id}`, call.confirmation) : null,
  };

  // Whether the call spends something that a restored backup would give back.
  const usesUp =
    !further && (ground.kind !== "rule" || execution.idempotency_key !== null || Object.keys(columns).length > 0);
  await checks.beforeStart(execution.tenant_id, usesUp);
  const inDoubt = (error: unknown) => (further ? error : new StartInDoubt(dispatch, error));
  const kind = further ? "further" : (execution.approval_id ?? execution.request_id) ? "consuming" : "plain";
  try {
    if (!(await database.commitInGroup(statements.start[kind], row))) return undefined;
  } catch (error) {
    if (lostRace(error)) return undefined;
    throw changedNothing(error) ? error : inDoubt(error);
  }
  await checks.afterStart(execution.tenant_id, usesUp).catch((error: unknown) => Promise.reject(inDoubt(error)));
  if (execution.request_id) kernel.approvalWaiters.wake(execution.request_id);
  return new DispatchPermit(dispatch);
}
