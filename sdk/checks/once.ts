/** A rule's `once`: a second call with a business key needs a person who was shown the first. */
import type { Check } from "../core/check.ts";
import type { Kernel } from "../core/kernel.ts";
import { instant } from "../core/sign.ts";
import type { CallColumns, ExecutionRow } from "../store/rows.ts";
import { PASS, refuse } from "./results.ts";

type Attempt = Pick<ExecutionRow, "id" | "outcome" | "resolution" | "late_outcome">;

/** A key belongs to a tool, whichever rule or agent meets it, so that a small and a large refund of one payment share it. */
export function onceKeyOf({ keyring }: Pick<Kernel, "keyring">, call: CallColumns, key: string): string {
  return keyring.vault.keyedHash("once", JSON.stringify([call.tenant_id, call.server_identity, call.tool, key]));
}

/** Version 0.1.0 stored a key as it was spelled, and not folded, so both forms are looked up. */
const SAME_KEY = "once_key = any (array[w.once_key, w.once_spelled])";

/** SQL that looks for a row with the call's intent, and then for one with its business key. */
export function sameIntentOrKey(find: (same: string) => string): string {
  return `coalesce(${find("intent_key = w.intent_key")}, case when w.once_key is not null then ${find(SAME_KEY)} end)`;
}

/** The commit takes the next attempt's number. `executions_one_per_attempt` lets only one call have it. */
export const once: Check<{ readonly attempts: number; readonly latest: Attempt | null }> = {
  name: "once",
  columns: {
    once_key: 'text collate "C"',
    once_spelled: 'text collate "C"',
    once_since: "timestamptz",
    once_attempt: "integer",
  },
  stored: ["once_key", "once_attempt"],
  columnsFor: (kernel, { columns }, { once: wanted }) =>
    wanted && {
      once_key: onceKeyOf(kernel, columns, wanted.key),
      once_spelled: onceKeyOf(kernel, columns, wanted.spelled),
      once_since: instant(kernel.clock.now() - wanted.for),
    },
  sql: `case when w.once_key is not null then json_build_object(
    'attempts', (select coalesce(max(once_attempt), 0) from onceover.execution_keys where once_key = w.once_key),
    'latest', (select to_json(sent) from (
      select id, outcome, resolution, late_outcome from onceover.executions
      where id = any (array(select execution_id from onceover.execution_keys where ${SAME_KEY}))
        and outcome <> 'NOT_DISPATCHED' and (dispatched_at > w.once_since or outcome = 'DISPATCHED')
      order by once_key = w.once_key desc, once_attempt desc limit 1) sent)) end`,
  judge({ purpose, shown }, found) {
    if (!found || purpose.kind === "continue") return PASS;
    const { attempts, latest } = found;
    const pass = { kind: "pass", columns: { once_attempt: attempts + 1 } } as const;
    if (!latest) return pass;
    if (latest.outcome === "DISPATCHED" && purpose.kind === "run") {
      return refuse({ code: "in_progress", message: "A call with the same key is still running." });
    }
    const didNotRun = latest.resolution === "not_executed" && !answeredLate(latest);
    // A grant counts only if its voters were shown this attempt, and were not told wrongly that it did not run.
    if (shown?.earlier_execution_id === latest.id && (didNotRun || !shown.earlier_did_not_run)) return pass;
    const warning = `This is likely a repeat: a call with the same key, or nearly the same, was sent before, as execution ${latest.id}.`;
    const facts = { earlier_execution_id: latest.id, earlier_did_not_run: didNotRun };
    return { kind: "needPerson", warnings: { ...facts, concerns: [`${warning} ${endingOf(latest)}`] } };
  },
};

function answeredLate({ late_outcome: late }: Attempt): boolean {
  return late === "SUCCEEDED" || late === "FAILED";
}

function endingOf(attempt: Attempt): string {
  if (answeredLate(attempt)) return `It ran: its answer came late, and it ${attempt.late_outcome}.`;
  if (attempt.resolution) return `A person found that it ${attempt.resolution === "executed" ? "ran" : "did not run"}.`;
  if (attempt.outcome === "DISPATCHED") return "It is still running.";
  if (attempt.outcome === "REFUSED") return "The server refused it, before any work.";
  return attempt.outcome === "OUTCOME_UNKNOWN" ? "It may have run." : `It ${attempt.outcome}.`;
}
