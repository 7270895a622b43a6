/** Counts the executions with one label over whole logs, and says what could keep that count from being all. */
import type { Content } from "../certificate.ts";
import { findingOf, heavier, isStage, NOT_KNOWN, type Fate, type Finding } from "../fate.ts";
import { labelIn, type Label } from "../label.ts";
import { emptyListing, list, type Listing } from "./listing.ts";
import type { ValidBundle } from "./verify-bundle.ts";

export interface LabelledExecution {
  readonly executionId: string;
  readonly server: string;
  readonly tool: string;
  readonly issuedAt: string;
  readonly fate: Fate;
}

export interface LabelCount extends Readonly<Record<Fate, number>> {
  readonly label: Label;
  /** Every call with the label that was allowed, whatever became of it. */
  readonly executions: Listing<LabelledExecution>;
  /** Executions that were to get a label of this name from their result, got none, and may have run. */
  readonly unlabelled: number;
  /** The origins of logs that were not given, or not to their end. */
  readonly missingLogs: readonly string[];
}

interface Counted extends Omit<LabelledExecution, "executionId" | "fate"> {
  finding: Finding;
}

/** For a log whose `new_log` certificate cannot be believed. How far the one before it had got is then not known. */
function logBefore(origin: string): { origin: string; size: number }[] {
  const parts = origin.split("/");
  const epoch = Number(parts[2]);
  return epoch > 1 ? [{ origin: parts.with(2, String(epoch - 1)).join("/"), size: Infinity }] : [];
}

export class LabelTally {
  readonly #label: Label;
  readonly #counted = new Map<string, Counted>();
  /** A call that was approved with the label counts, even if its rule recorded another by the time that it ran. */
  readonly #approvals = new Set<string | null>();
  readonly #unlabelled = new Set<string>();

  constructor(label: Label) {
    this.#label = label;
  }

  /** What a revoked key signed may be true all the same. So it can add a call of unknown fate, and can clear none. */
  add(content: Content, isBelieved: boolean): void {
    const { name, value } = this.#label;
    if (content.kind === "mcp_approval" && labelIn(content.labels, name) === value)
      this.#approvals.add(content.mcp.approval_id);
    if (!isStage(content)) return;
    const { execution_id: id, approval_id: approvalId, server, tool } = content.mcp;
    const finding = isBelieved ? findingOf(content) : NOT_KNOWN;
    const given = labelIn(content.labels, name);
    const counted = this.#counted.get(id);
    if (counted) counted.finding = heavier(counted.finding, finding);
    else if (given === value || this.#approvals.has(approvalId))
      this.#counted.set(id, { server, tool, issuedAt: content.issued_at, finding });

    const lacking = content.kind === "mcp_execution" ? content.labels_due : content.labels_missing;
    if (finding.fate === "not_run" || (given !== undefined && isBelieved)) this.#unlabelled.delete(id);
    else if (lacking?.includes(name)) this.#unlabelled.add(id);
  }

  /** `bundles` are those that were added. `expected` are the origins of other logs that are known to exist. */
  count(bundles: readonly ValidBundle[], expected: readonly string[] = []): LabelCount {
    const fates = { ran: 0, failed: 0, not_run: 0, unknown: 0 };
    const executions = emptyListing<LabelledExecution>();
    for (const [executionId, { finding, ...call }] of this.#counted) {
      fates[finding.fate]++;
      list(executions, { executionId, ...call, fate: finding.fate });
    }
    const earlier = bundles.flatMap(({ continues, origin }) => continues?.previous ?? logBefore(origin));
    const missing = [...expected.map((origin) => ({ origin, size: 0 })), ...earlier].filter(
      ({ origin, size }) => !bundles.some((bundle) => bundle.origin === origin && bundle.size >= size),
    );
    return {
      label: this.#label,
      ...fates,
      executions,
      unlabelled: [...this.#unlabelled].filter((id) => !this.#counted.has(id)).length,
      missingLogs: [...new Set(missing.map(({ origin }) => origin))],
    };
  }
}
