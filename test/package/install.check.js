import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { temporaryDir } from "../support/cleanup.js";
import { mustRun, projectRoot } from "../support/process.js";
import { describeBundles } from "./bundles.js";
import { describeTypes } from "./types.js";
import { MOST, weightOf } from "./weight.js";

const { version } = JSON.parse(readFileSync(join(projectRoot, "package.json"), "utf8"));
const UNTRACKED = new Set(["node_modules", "dist", ".git", ".onceover", "onceover.env", "test"]);

/** `npm run` describes this project in the environment, and a child npm would believe it. */
const env = { npm_config_local_prefix: undefined, npm_package_json: undefined, INIT_CWD: undefined };

async function tarball() {
  const folder = temporaryDir();
  await mustRun("npm", ["pack", "--pack-destination", folder], { cwd: projectRoot });
  return join(folder, readdirSync(folder)[0]);
}

/** A repository of the sources as they are now, committed or not. */
async function gitUrl() {
  const cwd = temporaryDir();
  cpSync(projectRoot, cwd, { recursive: true, filter: (path) => !UNTRACKED.has(relative(projectRoot, path)) });
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Sources"]])
    await mustRun("git", args, { cwd });
  return `git+${pathToFileURL(cwd).href}`;
}

async function install(source) {
  const cwd = temporaryDir();
  writeFileSync(join(cwd, "package.json"), '{"private": true}');
  await mustRun("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", await source()], { cwd, env });
  return cwd;
}

// The slow install from git goes on while the other is tested. A failure is reported where it is awaited.
const installs = new Map([tarball, gitUrl].map((source) => [source, install(source)]));
void Promise.allSettled(installs.values());

describe.each([
  ["npm pack", tarball],
  ["a git URL", gitUrl],
])("installed from %s", (_how, source) => {
  let cwd;
  const bin = (name, ...args) => mustRun(join(cwd, "node_modules/.bin", name), args, { cwd });

  beforeAll(async () => {
    cwd = await installs.get(source);
  });

  test("both bins run, and init points editors at a schema that is there", async () => {
    expect(await bin("onceover", "--version")).toBe(`${version}\n`);
    expect(await bin("verify-evidence", "--version")).toBe(`${version}\n`);
    await bin("onceover", "init");
    const schema = /\$schema=(\S+)/.exec(readFileSync(join(cwd, "onceover.yaml"), "utf8"))[1];
    expect(existsSync(new URL(schema, pathToFileURL(`${cwd}/`)))).toBe(true);
  });

  if (source === tarball) {
    describeBundles(() => cwd);
    describeTypes(() => cwd);

    test("it takes at most half of 0.1.0's 224 packages and 151 MB", async () => {
      const { packages, megabytes } = await weightOf(cwd);
      expect(packages).toBeLessThanOrEqual(MOST.packages);
      expect(megabytes).toBeLessThanOrEqual(MOST.megabytes);
    });

    test("each package that is bundled in it is listed, with its version and its licence", () => {
      const dist = join(cwd, "node_modules/onceover/dist");
      const sections = readFileSync(join(dist, "THIRD-PARTY.md"), "utf8")
        .split(/^## (?=\S+@\d+\.\d+\.\d+)/m)
        .slice(1);
      const listed = new Set(sections.map((section) => /^(\S+)@/.exec(section)[1]));
      const code = readdirSync(dist, { recursive: true })
        .filter((name) => /\.c?js$/.test(name))
        .map((name) => readFileSync(join(dist, name), "utf8"));
      const found = code.flatMap((text) => [...text.matchAll(/^\/\/ \S*node_modules\/((?:@[^/]+\/)?[^/]+)/gm)]);
      const bundled = new Set(found.map(([, name]) => name));
      expect([...bundled]).toEqual(expect.arrayContaining(["fastify", "@electric-sql/pglite"]));
      expect([...bundled].filter((name) => !listed.has(name))).toEqual([]);
      for (const section of sections) expect(section).toMatch(/permission|Apache License|Redistribution/i);
    });
  }

  test("the demo passes", async () => {
    expect(JSON.parse(await bin("onceover", "demo", "--json")).ok).toBe(true);
  });

  test("a strict program compiles with no other types, runs, and its evidence verifies", async () => {
    cpSync(new URL("consumer.mts", import.meta.url), join(cwd, "consumer.mts"));
    const compilerOptions = { strict: true, skipLibCheck: false, types: [], module: "nodenext", target: "es2022" };
    writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["consumer.mts"] }));
    const tsc = (...args) => mustRun(join(projectRoot, "node_modules/.bin/tsc"), args, { cwd });
    await tsc();
    expect(await tsc("--listFilesOnly")).not.toMatch(/@types\/(node|pg)/);

    const { certificate, keys, ...seen } = JSON.parse(await mustRun(process.execPath, ["consumer.mjs"], { cwd }));
    const names = ["OnceoverError", "requireCertificate"];
    expect(seen).toEqual({ action: "ALLOW", sameIntent: true, length: 3, reasons: [], names });
    writeFileSync(join(cwd, "certificate.json"), JSON.stringify(certificate));
    writeFileSync(join(cwd, "keys.json"), JSON.stringify(keys));
    expect(await bin("verify-evidence", "certificate.json", "--keys", "keys.json", "--tenant", "acme")).toMatch(
      /^VALID/,
    );
  });
});
