import { posix, win32 } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readJson } from "../../sdk/binding/read-json.ts";
import { isUnder } from "../../sdk/policy/paths.ts";
import { suggestCondition } from "../../sdk/policy/suggest.ts";
import { compile, question } from "../policy/ask.js";

const PIECES = [
  "/",
  "/",
  "\\",
  "..",
  ".",
  "src",
  "work",
  " ",
  "%2e",
  '"',
  "é",
  "\n",
  "\u202e",
  "\u{e0041}",
  "😀",
  "u0041",
];
const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join(""));
const suggested = (args) => suggestCondition(readJson(JSON.stringify(args)));
const holds = (when, args) =>
  compile([{ when, action: "allow" }]).decide(question({ args: JSON.stringify(args) })).action === "allow";

test.each([
  [posix, "/work/src"],
  [posix, "work/src/"],
  [win32, "C:\\work\\src"],
])("what is under a folder resolves to a place within it (%#)", (system, folder) => {
  let inside = 0;
  const property = fc.property(text, (rest) => {
    if (!isUnder(folder + rest, folder)) return;
    inside++;
    const [base, path] = [folder, folder + rest].map((each) => system.resolve("/", each));
    expect(`${path}${system.sep}`.startsWith(`${base}${system.sep}`)).toBe(true);
  });
  fc.assert(property, { seed: 11, numRuns: 2000 });
  expect(inside).toBeGreaterThan(100);
});

test("what is under a URL stays there when a server trims it and parses it", () => {
  const folder = "https://files.example/work/src";
  const pieces = fc.constantFrom("/", ".", ".", "..", "\t", "\n", " ", "?", "#", "a");
  const property = fc.property(fc.array(pieces, { maxLength: 5 }), (rest) => {
    const url = `${folder}/${rest.join("")}`;
    if (isUnder(url, folder)) expect(new URL(url.trim()).pathname).toMatch(/^\/work\/src\//);
  });
  fc.assert(property, { seed: 13, numRuns: 2000 });
});

test.each([
  ["/work/src", true],
  ["/work/src/a..b/..c", true],
  ["/work/src/a/../b", false],
  ["/work/src/..\\x", false],
  ["/work/src/%2E%2E/x", false],
  ["/work/src/a\0", false],
  ...["..\u00a0", '.."', " ../x", "..;/x", "..?a", "..#a", ".\t./x", ".\n./x"].map((rest) => [
    `/work/src/${rest}`,
    false,
  ]),
  ["/work/src\\x", false],
  ["/work/srcs", false],
  ["work/src/a", false],
])("isUnder(%j, '/work/src') is %s", (path, expected) => {
  expect(holds('isUnder(args.path, "/work/src")', { path })).toBe(expected);
});

test.each([
  [{ path: "/work/src/a.ts", content: "/x/y" }, 'isUnder(args.path, "/work/src")'],
  [{ source: "/a/b", destination: "/c/d" }, 'isUnder(args.source, "/a") && isUnder(args.destination, "/c")'],
  [{ source: "b", destination: "/c/d" }, 'args.source == "b" && isUnder(args.destination, "/c")'],
  [{ paths: ["/a/b", "/a/c", "/d/e"] }, 'args.paths.all(p, isUnder(p, "/a") || isUnder(p, "/d"))'],
  [{ repo: "site", path: "docs/a.md" }, 'args.repo == "site" && isUnder(args.path, "docs")'],
  ...["a.txt", "./a.txt", "/etc", "~/.bashrc", "C:\\a", "/a/../b"].map((path) => [
    { path },
    `args.path == ${JSON.stringify(path)}`,
  ]),
  [{ to: "ann", source: "newsletter" }, undefined],
  [{ path: "/a/b", out_path: 7 }, undefined],
])("%j suggests %s", (args, expected) => {
  expect(suggested(args)).toBe(expected);
});

test("whatever path an agent sends, the suggestion can be seen, holds for it, and holds for no other place", () => {
  const property = fc.property(text, (path) => {
    const when = suggested({ path });
    expect(when).not.toMatch(/\p{C}/u);
    expect([holds(when, { path }), holds(when, { path: "/etc/passwd" })]).toEqual([true, false]);
  });
  fc.assert(property, { seed: 12, numRuns: 400 });
});
