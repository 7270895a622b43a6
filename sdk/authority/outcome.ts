import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, StoreUnavailable } from "../errors.ts";
import type { Certificate } from "../evidence/certificate.ts";
import type { Signed } from "../keys/keyring.ts";
import { readExecution } from "../store/read-executions.ts";
import type { Execution, ExecutionRow } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import { aboutExecution, keepAnswer, sealAnswer, type Report } from "./ending.ts";
import { labelColumn } from "./labels.ts";
import { certifyLateAnswer } from "./resolve.ts";

export interface Recording {
  /** Asked at each attempt: whether every caller has gone, so that the result is owed to the next identical call. */
  readonly undelivered?: () => boolean;
  /** Store the answer even where no identical call could be owed it: its caller will come for it by id. */
  readonly keep?: boolean | undefined;
  /** For a start whose commit is in doubt: until this instant its row may still appear. */
  readonly mayAppearUntil?: number;
}

/** An `mcp_resolution` means that the execution had been given up already, and this was a late answer. */
export type Recorded = Certificate<"mcp_outcome" | "mcp_resolution">;

const MAX_PAUSE = 1000;

/**
 * Commits how an execution ended, trying for as long as the database is away. Undefined means that it has another
 * outcome to which this adds nothing, or that the authority closed first. It never rejects.
 */
export function recordOutcome(
  authority: Authority,
  execution: Execution,
  report: Report,
  recording: Recording = {},
): Promise<Recorded | undefined> {
  const attempts = keepTrying(authority, execution, report, recording);
  const key = authority.recording.add(attempts);
  const forget = (): void => authority.recording.delete(key);
  attempts.then(forget, forget);
  return attempts;
}

async function keepTrying(
  authority: Authority,
  execution: Execution,
  report: Report,
  recording: Recording,
): Promise<Recorded | undefined> {
  const { store, log } = authority;
  // Signed once, so that after a lost acknowledgement the stored outcome can be recognised as this one.
  const signed = signOutcome(authority, execution, report, execution.run_by);
  for (let pause = 50; ; pause = Math.min(pause * 2, MAX_PAUSE)) {
    try {
      const lastLook = store.clock.now() > (recording.mayAppearUntil ?? -Infinity) + MAX_PAUSE;
      if (await commit(authority, execution, report, signed, recording, null)) return signed.certificate;
      const stored = await readExecution(store.database, execution.id);
      if (stored?.outcome_hash === signed.content_hash) return signed.certificate;
      if (stored && stored.outcome !== "DISPATCHED") return await certifyLateAnswer(authority, stored, report);
      if (!stored && lastLook) return undefined;
    } catch (error) {
      const fields = { executionId: execution.id, cause: messageOf(error) };
      if (!(error instanceof StoreUnavailable)) log.error(fields, "an outcome could not be recorded; trying again");
      else if (pause === 50) log.warn(fields, "an outcome could not be committed; trying again");
    }
    if (!(await sleep(pause, true, { signal: authority.closed }).catch(() => false))) return undefined;
  }
}

/** Records OUTCOME_UNKNOWN for an abandoned execution, unless it has moved on since it was read. */
export async function giveUp(authority: Authority, execution: ExecutionRow): Promise<void> {
  const report = { outcome: "OUTCOME_UNKNOWN" } as const;
  const signed = signOutcome(authority, execution, report, "recovery");
  await commit(authority, execution, report, signed, {}, execution.version);
}

function signOutcome(
  authority: Authority,
  execution: Execution,
  report: Report,
  reportedBy: "gateway" | "caller" | "recovery",
): Signed<"mcp_outcome"> {
  const about = aboutExecution(authority, execution, report);
  const { outcome } = report;
  return authority.keyring.sign<"mcp_outcome">({ kind: "mcp_outcome", outcome, reported_by: reportedBy, ...about });
}

async function commit(
  authority: Authority,
  execution: Execution,
  { outcome, answer }: Report,
  { content_hash, body, certificate }: Signed<"mcp_outcome">,
  { undelivered, keep }: Recording,
  version: number | null,
): Promise<boolean> {
  const { id, tenant_id: tenant, server, tool } = execution;
  const result = keep && answer ? keepAnswer(authority, execution, answer) : sealAnswer(authority, execution, answer);
  const owed = result !== null && outcome !== "NOT_DISPATCHED" && !execution.repeatable && undelivered?.() === true;
  const labels = labelColumn(certificate.content);
  const row = { id, outcome, result, undelivered: owed, version, labels, content_hash, body };
  if (!(await authority.store.ends.commit(row))) return false;
  authority.store.executions.wake(id);
  if (outcome === "OUTCOME_UNKNOWN" && !execution.repeatable) {
    authority.log.warn({ executionId: id, tenant, server, tool }, "a call may or may not have run");
  }
  return true;
}
