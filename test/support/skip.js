import { describe, test } from "vitest";

/**
 * A `describe` for tests that need something that a machine may lack. Without it they are skipped with a warning, and
 * in CI they fail, unless the thing is `optional`.
 */
export function describeNeeding(isPresent, what, { optional = false } = {}) {
  if (isPresent) return describe;
  return (name) =>
    describe(name, () => {
      test(`needs ${what}`, ({ skip }) => {
        if (process.env.CI && !optional) throw new Error(`CI must have ${what}`);
        process.stderr.write(`SKIPPED "${name}": it needs ${what}\n`);
        skip();
      });
    });
}
