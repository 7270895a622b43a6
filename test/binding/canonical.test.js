import canonicalize from "canonicalize";
import fc from "fast-check";
import { expect, test } from "vitest";
import { jcs } from "../../dist/sdk/binding/canonical.js";

const text = fc.oneof(
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.string({ unit: fc.constantFrom(...'"\\/\0\b\x1f\x7f\u2028\ufb33ab01'.split(""), "😀"), maxLength: 4 }),
  fc.constantFrom("__proto__", "toJSON", "10", "9"),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.double({ noNaN: true, noDefaultInfinity: true }), fc.constantFrom(null, true, false)),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.dictionary(text, fc.option(tie("value"), { nil: undefined }), { maxKeys: 4 }),
    fc.dictionary(text, fc.integer(), { minKeys: 20, maxKeys: 30 }),
  ),
}));

test("the canonical form is the reference package's, byte for byte", () => {
  fc.assert(
    fc.property(value, (given) => jcs(given) === canonicalize(given)),
    { seed: 8785, numRuns: 5000 },
  );
});

test.each([["\ud800"], [{ "a\udc00": 1 }], [[Number.NaN]], [{ a: Infinity }]])("%j has none in either", (given) => {
  expect(() => canonicalize(given)).toThrow(/not allowed/);
  expect(() => jcs(given)).toThrow("no canonical form");
});
