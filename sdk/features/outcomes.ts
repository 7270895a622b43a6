/** Recording how an execution ended: in time, by giving it up, by a late answer, or by a person's word. */
import { setTimeout as sleep } from "node:timers/promises";
import { backoff } from "../backoff.ts";
import { commitOutcome, commitResolution, signOutcome } from "../core/finish.ts";
import type { Approver, Kernel } from "../core/kernel.ts";
import { Conflict, messageOf, StoreUnavailable } from "../errors.ts";
import type { Certificate, Outcome, Resolution } from "../evidence/certificate.ts";
import { findExecution, readExecution } from "../store/read-executions.ts";
import type { Execution, ExecutionRow, Loss, Refusal } from "../store/rows.ts";
import { saveLoss } from "../store/unknown-outcomes.ts";
import { WorkerFailed } from "../worker/thread.ts";
import type { Authority } from "./authority.ts";
import { offloadedDigest } from "./digest-result.ts";
import { labelsAtEnd } from "./labels.ts";
import { isWorthKeeping, sealAnswer, type ToolAnswer } from "./replay.ts";
import { refuseAuditor, requireResolver } from "./readers.ts";

export interface Report {
  readonly outcome: Outcome;
  readonly answer?: ToolAnswer | undefined;
  readonly refusal?: Refusal | undefined;
  /** For a caller who keeps the result to itself. */
  readonly resultDigest?: string | undefined;
  /** The caller says that what it ran was not the call that was allowed. */
  readonly differed?: boolean | undefined;
}

export interface RecordOptions {
  /** Asked at each attempt: whether every caller has gone, so that the result is owed to the next identical call. */
  readonly undelivered?: () => boolean;
  /** Store the answer even where no identical call could be owed it: its caller will come for it by id. */
  readonly keep?: boolean | undefined;
  /** Called before the first attempt. With false, the answer could not be hashed, and the outcome is recorded without it. */
  readonly onReady?: (hasAnswer: boolean) => void;
  /** For a start whose commit is in doubt: until this instant its row may still appear. */
  readonly mayAppearUntil?: number;
}

/** An `mcp_resolution` means that the execution had been given up already, and this was a late answer. */
export type RecordedEnd = Certificate<"mcp_outcome" | "mcp_resolution">;

/** How long a caller is kept waiting for an outcome's commit. The attempts go on after it. */
export const COMMIT_PATIENCE = 10_000;

const MAX_PAUSE = 1000;

/**
 * Commits how an execution ended, trying for as long as the database is away. Undefined means that it has another
 * outcome to which this adds nothing, or that the authority closed first.
 */
export function recordOutcome(
  authority: Authority,
  execution: Execution,
  report: Report,
  options: RecordOptions = {},
): Promise<RecordedEnd | undefined> {
  const attempts = keepTrying(authority, execution, report, options);
  const forget = (): boolean => authority.recording.delete(attempts);
  authority.recording.add(attempts);
  attempts.then(forget, forget);
  return attempts;
}

async function keepTrying(
  authority: Authority,
  execution: Execution,
  report: Report,
  { undelivered, keep, onReady, mayAppearUntil = -Infinity }: RecordOptions,
): Promise<RecordedEnd | undefined> {
  const { database, clock, log } = authority;
  const { outcome, refusal } = report;
  const end = await endOf(authority, execution, report, keep);
  onReady?.(end.hasAnswer);
  // Signed once, so that after a lost acknowledgement the stored outcome can be recognised as this one.
  const said = {
    outcome,
    reported_by: execution.run_by,
    ...end.described,
    ...(refusal && { http_status: refusal.http_status }),
  };
  const signed = signOutcome(authority, execution, said);
  const { result } = end;
  const mayBeOwed = result !== null && outcome !== "NOT_DISPATCHED" && outcome !== "REFUSED" && !execution.repeatable;
  for (let tries = 1; ; tries++) {
    try {
      // The embedded store runs statements in order, so no row can appear after one that was sent later has missed it.
      const lastLook = database.endpoint.exclusive || clock.now() > mayAppearUntil + MAX_PAUSE;
      if (
        await commitOutcome(authority, signed, { result, refusal, undelivered: mayBeOwed && undelivered?.() === true })
      ) {
        if (outcome === "OUTCOME_UNKNOWN") warnOfUnknown(authority, execution);
        return signed.certificate;
      }
      // An outcome that a failover then loses must not end these attempts.
      const stored = await readExecution(database, execution.id, { durably: true });
      if (stored?.outcome_hash === signed.content_hash) return signed.certificate;
      if (stored && stored.outcome !== "DISPATCHED") return await certifyLateAnswer(authority, stored, outcome, end);
      if (!stored && lastLook) return undefined;
    } catch (error) {
      const fields = { executionId: execution.id, cause: messageOf(error) };
      if (!(error instanceof StoreUnavailable)) log.error(fields, "an outcome could not be recorded; trying again");
      else if (tries === 1) log.warn(fields, "an outcome could not be committed; trying again");
    }
    const pause = backoff(tries, 50, MAX_PAUSE);
    if (!(await sleep(pause, true, { signal: authority.closed }).catch(() => false))) return undefined;
  }
}

/** Records OUTCOME_UNKNOWN for an abandoned execution, unless it has moved on since it was read. */
export async function giveUp(kernel: Kernel, execution: ExecutionRow): Promise<void> {
  const said = {
    ...(await describeEnd(kernel, execution, {})),
    outcome: "OUTCOME_UNKNOWN",
    reported_by: "recovery",
  } as const;
  const kept = { result: null, version: execution.version };
  if (!(await commitOutcome(kernel, signOutcome(kernel, execution, said), kept))) return;
  warnOfUnknown(kernel, execution);
  if (execution.run_by === "caller" || execution.repeatable) return;
  const cause =
    execution.gateway_id === null
      ? "the server asked for more input, and the agent never gave it"
      : "the gateway that was to send it stopped, or lost its database, before it recorded an answer";
  await saveLoss(kernel.database, execution.id, { cause, server_done: false });
}

/** Keeps why an unknown outcome has no answer. */
export function noteLoss(kernel: Kernel, execution: Execution, loss: Loss): Promise<void> {
  return saveLoss(kernel.database, execution.id, loss, true);
}

export function requireUnresolved({ outcome, resolution }: ExecutionRow): void {
  if (outcome !== "OUTCOME_UNKNOWN") {
    throw new Conflict("outcome_known", `this execution is ${outcome}; only OUTCOME_UNKNOWN is resolved`);
  }
  if (resolution !== null)
    throw new Conflict("already_resolved", `this execution was already resolved as ${resolution}`);
}

/** Settles an unknown outcome by the word of a person who has looked. */
export async function resolve(
  kernel: Kernel,
  approver: Approver,
  id: string,
  resolution: Resolution,
  note: string | undefined,
): Promise<Certificate<"mcp_resolution">> {
  refuseAuditor(approver);
  for (;;) {
    const execution = await findExecution(kernel, { tenant: approver.tenant }, id);
    requireUnresolved(execution);
    await requireResolver(kernel, approver, execution.id);
    const by = { reported_by: "approver", approver: { id: approver.name, method: approver.method } } as const;
    const certificate = await commitResolution(
      kernel,
      execution,
      { ...(await describeEnd(kernel, execution, {})), ...by, resolution },
      { note },
    );
    if (certificate) return certificate;
  }
}

/** Certifies an answer to an execution that was given up. Undefined when there is nothing to add. */
async function certifyLateAnswer(
  kernel: Kernel,
  stored: ExecutionRow,
  outcome: Outcome,
  { described, result }: Awaited<ReturnType<typeof endOf>>,
): Promise<RecordedEnd | undefined> {
  // A late refusal is the tool's word neither for "executed" nor for "never sent", so a person still decides.
  if (outcome === "OUTCOME_UNKNOWN" || outcome === "REFUSED") return undefined;
  const resolution = outcome === "NOT_DISPATCHED" ? "not_executed" : "executed";
  for (let execution = stored; ; execution = await findExecution(kernel, undefined, stored.id)) {
    if (execution.outcome !== "OUTCOME_UNKNOWN" || execution.late_outcome !== null) return undefined;
    const { id, tenant_id: tenant, run_by, resolution: earlier } = execution;
    const said = {
      ...described,
      resolution,
      reported_by: run_by,
      late: { outcome, earlier },
    } as const;
    const certificate = await commitResolution(kernel, execution, said, { result });
    if (!certificate) continue;
    if (earlier !== null && earlier !== resolution) {
      const fields = { alert: "resolution_contradicted", executionId: id, tenant };
      kernel.log.error(fields, `a late answer shows ${resolution}, and a person had resolved it as ${earlier}`);
    }
    return certificate;
  }
}

/** What is certified and what is stored. Whatever befalls the answer here, the outcome is known and is recorded. */
async function endOf(kernel: Kernel, execution: Execution, report: Report, keep: boolean | undefined) {
  const { answer } = report;
  try {
    const described = await describeEnd(kernel, execution, report);
    const isKept = answer && (keep || isWorthKeeping(execution, answer));
    return { described, result: isKept ? await sealAnswer(kernel, execution, answer) : null, hasAnswer: true };
  } catch (error) {
    if (!(error instanceof WorkerFailed)) throw error;
    kernel.log.error({ executionId: execution.id, cause: error.message }, "an outcome is recorded without its result");
    return { described: await describeEnd(kernel, execution, {}), result: null, hasAnswer: false };
  }
}

/** What an outcome or a resolution says of the answer. */
export async function describeEnd(
  kernel: Kernel,
  execution: Execution,
  { answer, resultDigest: given, differed }: Omit<Report, "outcome">,
) {
  return {
    result_digest: answer ? await offloadedDigest(answer.json, answer.json) : (given ?? null),
    ...(differed && { differed }),
    ...(answer?.kind === "withheld" && { withheld: answer.rejection }),
    ...(answer?.kind !== "withheld" && answer?.redacted && { redacted: true as const }),
    ...(await labelsAtEnd(kernel, execution, answer)),
  };
}

function warnOfUnknown({ log }: Kernel, { id, tenant_id: tenant, server, tool, repeatable }: Execution): void {
  if (!repeatable) log.warn({ executionId: id, tenant, server, tool }, "a call may or may not have run");
}
