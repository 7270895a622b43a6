/** What an execution's certificates say became of it. */
import type { Content, ContentOf, Outcome } from "./certificate.ts";

/** `failed` is a call that reached its tool, which answered with an error. */
export type Fate = "ran" | "failed" | "not_run" | "unknown";

/** A first ALLOW, an outcome or a resolution. */
export type Stage = ContentOf<"mcp_execution" | "mcp_outcome" | "mcp_resolution"> & { mcp: { execution_id: string } };

/** Of two findings the heavier stands: an answer outweighs a person's word, and that outweighs not knowing. */
export interface Finding {
  readonly fate: Fate;
  readonly weight: number;
}

export const NOT_KNOWN: Finding = { fate: "unknown", weight: 0 };

const BY_OUTCOME: Readonly<Record<Outcome, Finding>> = {
  SUCCEEDED: { fate: "ran", weight: 2 },
  FAILED: { fate: "failed", weight: 2 },
  NOT_DISPATCHED: { fate: "not_run", weight: 2 },
  OUTCOME_UNKNOWN: NOT_KNOWN,
};

export function isStage(content: Content): content is Stage {
  if (content.kind !== "mcp_execution") return content.kind === "mcp_outcome" || content.kind === "mcp_resolution";
  return content.action === "ALLOW" && !content.round && content.mcp.execution_id !== null;
}

export function findingOf(stage: Stage): Finding {
  if (stage.kind === "mcp_execution") return NOT_KNOWN;
  if (stage.kind === "mcp_outcome") return BY_OUTCOME[stage.outcome];
  if (stage.late) return BY_OUTCOME[stage.late.outcome];
  return { fate: stage.resolution === "executed" ? "ran" : "not_run", weight: 1 };
}

export function heavier(earlier: Finding, later: Finding): Finding {
  return later.weight >= earlier.weight ? later : earlier;
}
