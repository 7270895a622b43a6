/** A server's changes for a person at a terminal. Every character that would not show is written as an escape. */
import { subjectOf, type ChangeView } from "../../trust/review.ts";
import { prettyJson } from "../../../sdk/binding/pretty-json.ts";
import { colour, printable } from "../terminal.ts";

function lines(sign: "+" | "-", json: string | null): string[] {
  const text = json === null ? [] : prettyJson(json).split("\n");
  return text.map((line) => colour(sign === "+" ? "green" : "red", `    ${sign} ${line}`));
}

/** JSON's own `\n` and `\t` are not hidden: they are how a line break is written. */
function hidesCharacters(json: string | null): boolean {
  return json !== null && /(?<!\\)(\\\\)*\\u/.test(prettyJson(json));
}

export function describeChange(view: ChangeView): string {
  const { change, impact, before, after, differences } = view;
  const flags = [
    ...(hidesCharacters(after) ? ["has hidden characters, shown here as \\u escapes"] : []),
    ...view.flags,
  ];
  const body =
    differences.length > 0
      ? differences.flatMap((one) => [
          `    ${printable(one.path || "/")}: ${one.what}`,
          ...lines("-", one.before),
          ...lines("+", one.after),
        ])
      : after === null
        ? lines("-", before)
        : lines("+", after);
  return [
    colour("bold", `  ${change} ${printable(subjectOf(view))}${change === "added" ? "" : ` (${impact})`}`),
    ...flags.map((flag) => colour("yellow", `    ! ${flag}`)),
    ...body,
  ].join("\n");
}

/** One line for each change, and one for each of its differences. */
export function summarizeChange(view: ChangeView): string {
  const details = view.differences.map(
    ({ impact, what, path }) => `\n      ${impact}: ${what} at ${printable(path || "/")}`,
  );
  return `  ${view.impact}: ${view.change} ${printable(subjectOf(view))}${details.join("")}`;
}
