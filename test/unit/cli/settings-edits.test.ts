import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { tomlPairs } from "../../../gateway/cli/init/toml.ts";
import { edited, holds, isSameData, valueOf, type Edit } from "../../../gateway/cli/setup/edits.ts";
import { revert } from "../../../gateway/cli/setup/revert.ts";

const set = (path: string, value: unknown): Edit => ({ kind: "set", path: path.split("."), value });
const remove = (path: string): Edit => ({ kind: "delete", path: path.split(".") });
const add = (path: string, value: unknown): Edit => ({ kind: "add", path: path.split("."), value });

const JSONC = `// mine
{
\t"a": {
\t\t"command": "x", // why, and how
\t\t"list": [1,2],
\t\t"env": {
\t\t\t"K": "v" // inner
\t\t}
\t},
\t"n": 1.10 /* last, really */
}
`;
const TOML = `# mine
n = 1_0

[s.a] # first
  command = 'x' # why
  list = [ 1,2 ]

# about env
[s.a.env]
K = "v"

[other]
k = 1`;
const SERVER = [set("a.command", "y"), set("a.args", ["b"]), remove("a.env")];

describe.each(["\n", "\r\n"])("with lines that end in %j", (eol) => {
  const lines = (text: string) => text.replaceAll("\n", eol);

  test("an edit of JSON leaves every other line and comment", () => {
    expect(edited("f.json", lines(JSONC), [...SERVER, add("hooks", 1)])).toBe(
      lines(`// mine
{
\t"a": {
\t\t"command": "y", // why, and how
\t\t"list": [1,2],
\t\t"args": [
\t\t\t"b"
\t\t]
\t},
\t"n": 1.10, /* last, really */
\t"hooks": [
\t\t1
\t]
}
`),
    );
  });

  test("an edit of TOML leaves every other line and comment", () => {
    const edits = [
      set("s.a.command", "y"),
      set("s.a.args", ["b"]),
      remove("s.a.env"),
      set("top", 0),
      set("h.x/y.z", ""),
    ];
    expect(edited("f.toml", lines(TOML), edits)).toBe(
      lines(`# mine
n = 1_0
top = 0

[s.a] # first
  command = "y" # why
  list = [ 1,2 ]
  args = ["b"]

# about env

[other]
k = 1

[h."x/y"]
z = ""
`),
    );
  });
});

test("undoing keeps what was added since, and brings the old lines back", () => {
  const since = (text: string) => text.replace("// mine\n", "// mine\n// new\n").replace("*/\n", '*/,\n"z": 1\n');
  const { text, kept } = revert("f.json", JSONC, [SERVER], since(edited("f.json", JSONC, SERVER)));
  expect([text, kept]).toEqual([since(JSONC), []]);
});

test("undoing leaves the whole of an entry whose edits were changed since, and other people's items of a list", () => {
  const changes = [SERVER, [add("hooks.before", "ours")], [add("hooks.after", "ours")]];
  const current = edited("f.json", JSONC, [...changes.flat(), set("a.args", ["c"]), add("hooks.before", "theirs")]);
  const { text, kept } = revert("f.json", JSONC, changes, current);
  const a = { command: "y", list: [1, 2], args: ["c"] };
  expect([valueOf("f.json", text), kept]).toEqual([{ a, n: 1.1, hooks: { before: ["theirs"] } }, [SERVER]]);
});

test.each(['{"a": [1]}', '{"a": [\n  // theirs\n  1,\n]}', '{"a": []}', "{}"])(
  "an item can go first in %j",
  (before) => {
    const change: Edit[] = [{ kind: "add", path: ["a"], value: { ours: true }, first: true }];
    const after = edited("f.json", before, change);
    expect(valueOf("f.json", after).a[0]).toEqual({ ours: true });
    const { text } = revert("f.json", before, [change], edited("f.json", after, [add("a", 2)]));
    expect(valueOf("f.json", text).a).toEqual([...(valueOf("f.json", before).a ?? []), 2]);
  },
);

test("a value of another kind in the way is named, and not overwritten", () => {
  expect(() => edited("f.json", '{"hooks": []}', [add("hooks.a", 1)])).toThrow("f.json: hooks must be a map");
});

const key = fc.constantFrom("a", "b", "c.d", 'e"');
const leaf = fc.oneof(fc.integer(), fc.constantFrom("", "// ,", "#]", "\\\n"), fc.array(fc.nat(3), { maxLength: 2 }));
const tableOf = (value) => fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
const data = tableOf(tableOf(tableOf(leaf)));
const path = fc.tuple(key, key, key);
const edits = fc.uniqueArray(
  fc.oneof(
    fc.record({ kind: fc.constant("set"), path, value: leaf }),
    fc.record({ kind: fc.constant("delete"), path }),
  ),
  { selector: (edit) => edit.path.join("/"), maxLength: 4 },
);
const quoted = (...keys: string[]) => keys.map((one) => JSON.stringify(one)).join(".");
const tables = (root: object, write: (outer: string, inner: string, table) => string[]) =>
  Object.entries(root)
    .flatMap(([outer, middle]) => Object.entries(middle).flatMap(([inner, table]) => write(outer, inner, table)))
    .join("\n");

test.each<[string, string, (root) => string]>([
  ["one line", "f.json", (root) => JSON.stringify(root)],
  [
    "comments and last commas",
    "f.json",
    (root) =>
      JSON.stringify(root, null, 2)
        .replace(/(?<![{[,])\n/g, ",\n")
        .replaceAll("\n", " // a, b\n"),
  ],
  ["inline tables", "f.toml", (root) => tomlPairs(root).join("\n")],
  [
    "headers",
    "f.toml",
    (root) => tables(root, (outer, inner, table) => [`[${quoted(outer, inner)}] # c`, ...tomlPairs(table)]),
  ],
  [
    "dotted keys",
    "f.toml",
    (root) => tables(root, (outer, inner, table) => tomlPairs(table).map((pair) => `${quoted(outer, inner)}.${pair}`)),
  ],
])("any edits hold, and can be undone after another, in a file with %s", (_, file, write) => {
  const property = fc.property(data, edits, (root, wanted: Edit[]) => {
    const before = write(root);
    const due = wanted.filter((edit) => !holds(valueOf(file, before), edit));
    const after = edited(file, before, due);
    expect(wanted.filter((edit) => !holds(valueOf(file, after), edit))).toEqual([]);
    const { text } = revert(
      file,
      before,
      due.map((edit) => [edit]),
      edited(file, after, [set("later", 1)]),
    );
    expect(isSameData(valueOf(file, text), { ...root, later: 1 })).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
