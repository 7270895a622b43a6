/** What the plain-words verdict says of the executions with a label. Nothing here is escaped yet. */
import type { LabelCount } from "../../../sdk/evidence/bundle/label-count.ts";
import type { Fate } from "../../../sdk/evidence/fate.ts";
import { counted, labelWords, q } from "./words.ts";

const TALLIES: Readonly<Record<Fate, string>> = {
  ran: "ran",
  failed: "ended in an error",
  not_run: "did not run",
  unknown: "may or may not have run",
};

/** Exactly one ran, and nothing leaves room for another. An error may have come after the effect. */
export function isSettled({ ran, failed, unknown, unlabelled, missingLogs }: LabelCount): boolean {
  return ran === 1 && failed + unknown + unlabelled + missingLogs.length === 0;
}

export function countSentences(count: LabelCount): string[] {
  const { label, executions, unlabelled, missingLogs } = count;
  const log = missingLogs.length > 0 ? "In the part of the log that was given" : "In the whole log";
  const fates = Object.entries(TALLIES).flatMap(([fate, words]) =>
    count[fate as Fate] > 0 ? [`${count[fate as Fate]} ${words}`] : [],
  );
  const calls = `${counted(executions.count, "call")} with ${labelWords(label)} ${executions.count === 1 ? "was" : "were"} let through`;
  const found =
    isSettled(count) && executions.count === 1
      ? `it ran once: no other call with ${labelWords(label)} was let through.`
      : `${calls}${fates.length > 0 ? `: ${fates.join(", ")}` : ""}.`;
  return [
    `${log}, ${found}`,
    unlabelled > 0 &&
      `There may be more: ${counted(unlabelled, "other call")} should have got a ${q(label.name)} label from an answer, and got none.`,
    missingLogs.length > 0 &&
      `There may be more: the database was restored, and all or the end of ${missingLogs.map(q).join(" and ")} was not given.`,
  ].filter((line) => line !== false);
}

export function countLimits({ label }: LabelCount): string[] {
  return [
    `That no call was about the same thing under another label. Only calls recorded with exactly ${labelWords(label)} are counted.`,
    "That nothing happened after the whole log was exported.",
  ];
}
