/** How a rule's `record` reaches certificates and rows. For a call whose rule has none, each of these does nothing. */
import { labelIn, type Labels } from "../evidence/label.ts";
import type { Recorded } from "../policy/record.ts";
import type { Verdict } from "../policy/verdict.ts";
import type { CallColumns, Execution, LabelColumn } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import type { ToolAnswer } from "./ending.ts";
import { labelsOfResult } from "./result-labels.ts";

/** The members of a certificate that hold labels. */
export interface Labelled {
  readonly labels?: Labels | undefined;
  readonly labels_due?: string[] | undefined;
  readonly labels_missing?: string[] | undefined;
}

/** A certificate is kept for ever and shown to outsiders, so a call is blocked sooner than labelled with a secret. */
export function withoutSecretLabels({ rulebook }: Authority, call: CallColumns, verdict: Verdict): Verdict {
  if (!("record" in verdict && verdict.record)) return verdict;
  const [name] = Object.entries(verdict.record.labels).find(([, text]) => rulebook.isSecret?.(text, call.server)) ?? [];
  return name
    ? { action: "error", rule: verdict.rule, message: `record.${name}: a label cannot hold a secret` }
    : verdict;
}

/** For a vote, a grant, a denial or a BLOCK. */
export function labelsOf(verdict: Verdict | undefined): Pick<Labelled, "labels"> | undefined {
  return verdict && "record" in verdict && verdict.record ? members(verdict.record.labels) : undefined;
}

/** What an ALLOW says, and what its execution's row keeps for the outcome. */
export function labelsAtStart(
  { keyring }: Authority,
  executionId: string,
  record: Recorded,
): { signed: Labelled; columns: Pick<Execution, "labels" | "labelling"> } {
  const due = Object.keys(record.due);
  const signed = { ...members(record.labels), ...(due.length > 0 && { labels_due: due }) };
  const labelling = keyring.vault.seal(`labelling ${executionId}`, JSON.stringify(record));
  return { signed, columns: { labels: labelColumn(signed), labelling } };
}

/** The call has been made by now, so a label that its result does not give is only said to be missing. */
export function labelsAtEnd(
  { keyring, rulebook }: Authority,
  execution: Execution,
  answer: ToolAnswer | undefined,
): Labelled | undefined {
  const text = execution.labelling && keyring.vault.open(`labelling ${execution.id}`, execution.labelling);
  if (!text) return undefined;
  const { labels, due } = JSON.parse(text) as Recorded;
  const found = answer?.kind === "result" ? labelsOfResult(due, answer.json, execution.run_by) : [];
  const fit = Object.fromEntries(found.filter(([, value]) => !rulebook.isSecret?.(value, execution.server)));
  const missing = Object.keys(due).filter((name) => labelIn(fit, name) === undefined);
  return { ...members({ ...labels, ...fit }), ...(missing.length > 0 && { labels_missing: missing }) };
}

export function labelColumn({ labels, labels_due, labels_missing }: Labelled): LabelColumn | undefined {
  const without = labels_due ?? labels_missing;
  return without ? { ...labels, ...Object.fromEntries(without.map((name) => [name, null])) } : labels;
}

function members(labels: Labels): Pick<Labelled, "labels"> {
  return Object.keys(labels).length > 0 ? { labels } : {};
}
