import { setTimeout as sleep } from "node:timers/promises";
import { StoreUnavailable } from "../errors.ts";
import type { Signal } from "../signal.ts";
import { readExecution, type ExecutionRecord } from "../store/read-executions.ts";
import type { Authority } from "./authority.ts";
import { COMMIT_PATIENCE } from "./report.ts";

const LOOK_AGAIN = 5000;

/**
 * Waits for an execution, on whichever replica, until it ends or `enough` says so. Undefined means that it could not
 * be followed that far: the caller left, or the database did.
 */
export async function awaitExecution(
  authority: Authority,
  id: string,
  signal: Signal,
  enough: (execution: ExecutionRecord) => boolean = () => false,
): Promise<ExecutionRecord | undefined> {
  const { store } = authority;
  for (let failingSince: number | undefined; !signal.aborted && !authority.closed.aborted;) {
    try {
      const execution = await readExecution(store.database, id);
      if (!execution || execution.outcome !== "DISPATCHED" || enough(execution)) return execution;
      failingSince = undefined;
      await store.executions.changed(id, execution.version, LOOK_AGAIN, signal);
    } catch (error) {
      if (!(error instanceof StoreUnavailable)) throw error;
      failingSince ??= performance.now();
      if (performance.now() - failingSince > COMMIT_PATIENCE) return undefined;
      await sleep(200);
    }
  }
  return undefined;
}
