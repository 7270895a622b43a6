import { writeJson } from "../binding/raw-json.ts";
import { snapshot } from "../binding/snapshot.ts";
import { NotDispatched, ToolFailed } from "../errors.ts";
import type { Outcome } from "../evidence/certificate.ts";

export interface Ran<Result> {
  readonly outcome: Outcome;
  readonly result: Result | undefined;
  readonly error?: unknown;
}

/** Runs the caller's function once. Unless it says otherwise, a throw may have come after the effect. */
export async function runOnce<Result>(execute: () => Result | Promise<Result>): Promise<Ran<Result>> {
  try {
    const result = await execute();
    const failed = typeof result === "object" && result !== null && "isError" in result && result.isError === true;
    return { outcome: failed ? "FAILED" : "SUCCEEDED", result };
  } catch (error) {
    const known = error instanceof ToolFailed ? "FAILED" : error instanceof NotDispatched && "NOT_DISPATCHED";
    return { outcome: known || "OUTCOME_UNKNOWN", result: undefined, error };
  }
}

/** The tool has run, so no result may keep its outcome from being recorded. One that has no JSON gets no digest. */
export function textOfResult(result: unknown): string | undefined {
  for (const write of [() => writeJson(snapshot(result, "result")), () => JSON.stringify(result)]) {
    try {
      const json = write() as string | undefined;
      if (json !== undefined) return json;
    } catch {
      continue;
    }
  }
  return undefined;
}
