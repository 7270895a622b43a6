/** `isReadOnlySql` for rules: whether a statement meant for someone else's server only reads. */
import { checkText } from "./refusal.ts";

/** Both parsers take time in proportion to the text, so this bounds it. */
const MAX_TEXT = 16_000;

/** Loads both parsers. The function is false for all that it cannot clear, and throws for an unknown dialect. */
export async function loadIsReadOnlySql(): Promise<(text: string, dialect: string) => boolean> {
  const [sqlite, postgres] = await Promise.all([import("./sqlite/read-only.ts"), import("./postgres/read-only.ts")]);
  const judges = new Map([
    ["sqlite", sqlite.onlyReads],
    ["postgresql", postgres.onlyReads],
    ["postgres", postgres.onlyReads],
  ]);
  return (text, dialect) => {
    const onlyReads = judges.get(dialect.toLowerCase());
    if (!onlyReads) throw new RangeError("the dialect is not sqlite or postgresql");
    try {
      checkText(text, MAX_TEXT);
      return onlyReads(text);
    } catch {
      return false;
    }
  };
}
