/** What crosses between the threads means the same on both sides. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { resultDigest } from "../../../sdk/binding/digests.ts";
import type { JsonObject } from "../../../sdk/binding/json.ts";
import { readJson } from "../../../sdk/binding/read-json.ts";
import { spell } from "../../../sdk/export/spelling.ts";
import { digestResult } from "../../../sdk/features/digest-result.ts";
import { RawJson } from "../../../sdk/json/raw-json.ts";
import { readWhenUsed } from "../../../sdk/json/read-when-used.ts";
import { sha256 } from "../../../sdk/keys/sha256.ts";
import { argumentNamesOf } from "../../../sdk/policy/argument-names.ts";
import { fromParts, toParts } from "../../../sdk/worker/json-parts.ts";
import { toTransfer } from "../../../sdk/worker/mapped-memory.ts";

const OPTIONS = { seed: 15, numRuns: 50 };
/** Long enough for several parts and for an outline, with any value across their boundaries. */
const texts = fc
  .tuple(fc.json({ maxDepth: 3 }), fc.integer({ min: 8170, max: 8200 }))
  .map(([json, zeros]) => `{ "__proto__" : [${"0, ".repeat(zeros)} ${json} ], "n":9007199254740993, "last":${json}}`);

test("a value comes over in parts with every key and digit", async () => {
  const property = fc.asyncProperty(texts, async (text) => {
    const { value } = await fromParts(structuredClone(toParts(readJson(text))));
    expect(spell(value)).toBe(spell(readJson(text)));
    expect(Object.keys(value as JsonObject)).toEqual(["__proto__", "n", "last"]);
    expect(spell(readWhenUsed(text))).toBe(spell(value));
  });
  await fc.assert(property, OPTIONS);
});

test("each object keeps its declared names", async () => {
  const args = readJson('{"rows":[{"a":1},{}],"free":{}}') as JsonObject;
  const schema = readJson('{"properties":{"rows":{"items":{"properties":{"a":{}}}},"free":{}}}');
  const { value, namesOf } = await fromParts(structuredClone(toParts(args, argumentNamesOf(args, schema).declared)));
  const { rows, free } = value as { rows: JsonObject[]; free: JsonObject };
  const found = [value as JsonObject, ...rows, free].map((object) => namesOf.get(object));
  expect(found).toEqual([new Set(["rows", "free"]), new Set("a"), new Set("a"), undefined]);
});

test("an outline takes a text apart as a scan does", () => {
  const apart = (json: RawJson): unknown =>
    json.isObject ? [...json.members()].map(([key, member]) => [key, apart(member)]) : [json.text, json.items().length];
  const property = fc.property(texts, (text) => {
    const twice = `{"a":1,"inner":${text},"a":[${text}]}`;
    const outline = RawJson.parse(twice).outline();
    const outlined = RawJson.trusted(twice, structuredClone(outline));
    expect(outline).toHaveLength(3);
    expect([apart(outlined), outlined.repeatsKey]).toEqual([apart(RawJson.parse(twice)), true]);
  });
  fc.assert(property, OPTIONS);
});

test("a large result has the digest that the kernel gives it, with or without a canonical form", () => {
  const sound = ["a", "仕", "😀", "\\ud83d\\ude00", '\\"', "\\\\", "\\n", "\\u0041", "\\/", ":"];
  const pieces = fc.oneof({ arbitrary: fc.constantFrom(...sound), weight: 99 }, fc.constantFrom("\\ud83d", "\\x", '"'));
  const literal = fc
    .tuple(fc.array(pieces, { maxLength: 5 }), fc.constantFrom(1, 301, 17_001))
    .map(([parts, times]) => `"${parts.join("").repeat(times)}"`);
  const property = fc.property(literal, literal, literal, literal, (key, other, one, two) => {
    const members = `"_meta":${one},"z${key.slice(1)} :[${two},9007199254740993],${other}:{"b":${one},"a":${two}}`;
    const text = `{${members}${" ".repeat(300_000)}}`;
    expect(digestResult(text)).toBe(resultDigest(text, sha256));
  });
  fc.assert(property, { ...OPTIONS, numRuns: 100 });
});

test("large bytes are transferred in mapped memory, and their owner keeps its own", () => {
  const [small, large] = [Buffer.from("key"), Buffer.alloc(2 ** 20 + 9, "sealed!").subarray(2)];
  const [sent, transfer] = toTransfer([small, "text", large]);
  const [key, text, bytes] = structuredClone(sent, { transfer });
  expect([small.equals(key), text, large.equals(bytes), bytes.buffer.resizable]).toEqual([true, "text", true, true]);
  expect([large.length, sent[2].length]).toEqual([2 ** 20 + 7, 0]);
});
