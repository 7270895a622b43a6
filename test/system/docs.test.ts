/** The docs keep up with the product. test/unit/config/load.test.ts does the same for settings. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROUTES } from "../../gateway/api/routes.ts";
import { projectRoot, runBin } from "../support/process.js";

const read = (file) => readFileSync(join(projectRoot, file), "utf8");
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, match]) => match);
const prose = (file) => read(file).replace(/^```.*?^```/gms, "");
const PAGES = readdirSync(join(projectRoot, "docs"), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

function anchorsOf(file) {
  return found(prose(file), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("every link leads to a file, and to a heading that it has", () => {
  const links = ["README.md", "CONTRIBUTING.md", ...PAGES].flatMap((page) =>
    found(prose(page), /\]\((?!https?:)([^)]+)\)/g).map((link) => ({ page, link })),
  );
  const broken = links.filter(({ page, link }) => {
    const [path, anchor] = link.split("#");
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(projectRoot, file)) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  expect(PAGES.filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});

test("api.md has exactly the routes that are served", () => {
  const firstCells = found(read("docs/reference/api.md"), /^\|([^|]*)/gm).join();
  const listed = new Set(found(firstCells, /`((?:GET|POST) [^`?]+)/g));
  expect(listed).toEqual(new Set(ROUTES.map(({ method, path }) => `${method} ${path}`)));
});

test("cli.md has exactly the commands of --help", async () => {
  const { stdout } = await runBin("onceover", ["--help"]);
  const commands = found(stdout.split("Commands:")[1], /^ {2}(?!help)([a-z]+)/gm);
  expect(commands).toContain("serve");
  const firstCells = found(read("docs/reference/cli.md"), /^\|([^|]*)/gm).join();
  expect(new Set(found(firstCells, /`([a-z]+)`/g))).toEqual(new Set(commands));
});

test("reason-codes.md has exactly the codes that a call can be blocked with", () => {
  const codes = found(read("sdk/evidence/reason-codes.ts"), /^ {2}\| "(\w+)"/gm);
  expect(codes).toContain("policy_denied");
  expect(new Set(found(read("docs/reference/reason-codes.md"), /^\| `(\w+)`/gm))).toEqual(new Set(codes));
});
