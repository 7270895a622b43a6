import { structuredPatch } from "diff";
import type { ComponentChildren } from "preact";
import { RawJson } from "../../../sdk/binding/raw-json.ts";
import { differencesOf, pathText, type Difference } from "./differences.ts";
import { isTooLarge, Value } from "./json.tsx";
import { Name, Text } from "./text.tsx";
import { count } from "./words.ts";

const MOST_SHOWN = 50;
/** Of lines, for one text. Finding more takes time that grows with its square. */
const MOST_EDITS = 400;

/** What changed from one JSON text to another. */
export function Diff({ before, after }: { before: string; after: string }) {
  if (isTooLarge(before) || isTooLarge(after)) return <p class="dim">The two are too large to compare here.</p>;
  const differences = differencesOf(RawJson.trusted(before), RawJson.trusted(after));
  if (differences.length === 0) return <p class="dim">The arguments are the same.</p>;
  return (
    <>
      <dl class="json diff">
        {differences.slice(0, MOST_SHOWN).map((difference) => (
          <div>
            <dt>
              <Name text={pathText(difference.path)} />
            </dt>
            <dd>
              <Change {...difference} />
            </dd>
          </div>
        ))}
      </dl>
      {differences.length > MOST_SHOWN && (
        <p class="dim">Not shown: {count(differences.length - MOST_SHOWN, "more difference")}.</p>
      )}
    </>
  );
}

function Change({ before, after }: Difference) {
  const [old, fresh] = [before?.asString(), after?.asString()];
  const isProse = old?.includes("\n") && fresh?.includes("\n");
  const patch =
    isProse && structuredPatch("", "", old ?? "", fresh ?? "", "", "", { context: 2, maxEditLength: MOST_EDITS });
  if (patch) {
    return (
      <>
        {patch.hunks.map(({ newStart, lines }) => (
          <div class="hunk">
            <div class="extent">From line {newStart}</div>
            {lines.map((line) =>
              line.startsWith("\\") ? (
                <div class="extent">No line break at the end</div>
              ) : (
                <Line sign={line.charAt(0)}>
                  <Text text={line.slice(1)} isLine />
                </Line>
              ),
            )}
          </div>
        ))}
      </>
    );
  }
  return (
    <>
      {before && (
        <Line sign="-">
          <Value value={before} depth={1} />
        </Line>
      )}
      {after && (
        <Line sign="+">
          <Value value={after} depth={1} />
        </Line>
      )}
    </>
  );
}

function Line({ sign, children }: { sign: string; children: ComponentChildren }) {
  const Tag = sign === "+" ? "ins" : sign === "-" ? "del" : "div";
  return (
    <Tag class="line">
      <div>{children}</div>
    </Tag>
  );
}
