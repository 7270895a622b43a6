/** From the upstream's last word, or its silence, to a committed outcome and what the caller is told. */
import type { Report } from "../../sdk/authority/ending.ts";
import { recordOutcome } from "../../sdk/authority/outcome.ts";
import { COMMIT_PATIENCE } from "../../sdk/authority/report.ts";
import { within } from "../../sdk/within.ts";
import { markUndelivered } from "../../sdk/store/delivery.ts";
import { withoutImitations } from "../trust/imitation.ts";
import type { Answer, Reply } from "../upstream/exchange.ts";
import type { Flight } from "./flight.ts";
import { taskIn } from "./follow-task.ts";
import { needsInput } from "./inputs.ts";
import type { Relay } from "./relay.ts";
import { decisionAfter, type Ended } from "./relayed.ts";
import { shapeResult } from "./shape.ts";
import type { RunningTask } from "./tasks.ts";
import { judged, withheldAs } from "./under-contract.ts";

/** With `task`, the caller has left with a handle, and will come back for the result. */
export async function conclude(relay: Relay, flight: Flight, given: Reply, task?: RunningTask): Promise<Ended> {
  const { authority, log } = relay;
  const { execution } = flight.permit;
  // A lost call goes on at once, so that its late answer cannot overtake it.
  if (given.kind === "result") await relay.pace.answer(given.result.text.length, flight.permit.argumentsJson.length);
  const { reply, report } = forCaller(relay, flight, given);
  let toldUnknown = false;
  let kept = false;
  const undelivered = (): boolean => (kept = toldUnknown || task !== undefined || flight.peer.gone());
  const recording = recordOutcome(authority, execution, report, { undelivered, keep: task !== undefined });
  const recorded = await within(COMMIT_PATIENCE, recording);
  log.debug(
    { executionId: execution.id, server: execution.server, tool: execution.tool, outcome: report.outcome },
    "a call ended",
  );

  const { repeatable } = execution;
  const committed = recorded === "overdue" ? undefined : recorded?.content_hash;
  toldUnknown = committed === undefined;
  if (report.answer && !repeatable) {
    // The caller may have left, or given up on the commit, after the commit had already asked.
    void recording.then(async (certificate) => {
      if (certificate && !kept && undelivered())
        await markUndelivered(authority.store.database, execution.id).catch(() => {});
    });
  }

  if (report.answer?.kind === "withheld" && committed !== undefined)
    return withheldAs(report.answer, execution, committed);
  if (reply.kind === "lost" || committed === undefined) {
    const message =
      reply.kind === "lost" ? `No answer came: ${reply.cause}.` : "Its outcome could not be recorded in time.";
    const overLimit = reply.kind === "lost" && reply.overLimit;
    return {
      kind: "unanswered",
      decision: decisionAfter("OUTCOME_UNKNOWN", execution, committed),
      message,
      repeatable,
      overLimit,
    };
  }
  if (reply.kind === "not_sent") {
    const decision = decisionAfter("NOT_DISPATCHED", execution, committed);
    return { kind: "unanswered", decision, message: `It could not be sent: ${reply.cause}.` };
  }
  return { kind: "answered", decision: decisionAfter("EXECUTED", execution, committed), answer: reply };
}

/** An answer that came after the timeout. One that only asks for more settles nothing. */
export function recordLate(relay: Relay, flight: Flight, answer: Answer): void {
  const { era } = flight.bound.target.catalog;
  if (taskIn(answer, era, true) || needsInput(answer, era)) return;
  const { authority } = relay;
  const { report } = forCaller(relay, flight, answer);
  // After the unknown outcome that it answers, so that the two cannot be committed in the other order.
  void Promise.allSettled(authority.recording).then(() => recordOutcome(authority, flight.permit.execution, report));
}

/** Judged and shaped before it is recorded, because the certified digest is that of the result as first delivered. */
function forCaller(relay: Relay, flight: Flight, given: Reply): { reply: Reply; report: Report } {
  const { reply: passed, withheld } = judged(relay, flight, given);
  const reply = shaped(flight, passed);
  const report = reportOf(reply, "redacted" in given ? given.redacted : undefined);
  return { reply, report: withheld ? { ...report, answer: withheld } : report };
}

function shaped({ peer, bound }: Flight, reply: Reply): Reply {
  if (reply.kind !== "result") return reply.kind === "error" ? withoutImitations(reply) : reply;
  return withoutImitations({ kind: "result", result: shapeResult(reply.result, peer.era, bound.target.catalog.era) });
}

function reportOf(reply: Reply, redacted: true | undefined): Report {
  switch (reply.kind) {
    case "result":
      return {
        outcome: reply.result.get("isError")?.isTrue ? "FAILED" : "SUCCEEDED",
        answer: { kind: "result", json: reply.result.text, redacted },
      };
    case "error":
      return { outcome: "FAILED", answer: { kind: "error", json: reply.error.text, redacted } };
    case "not_sent":
      return { outcome: "NOT_DISPATCHED" };
    case "lost":
      return { outcome: "OUTCOME_UNKNOWN" };
  }
}
