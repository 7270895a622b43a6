/** `npm run faults:mutants`: breaks a copy of the build on purpose. The checker has to notice, from the upstream's record. */
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { projectRoot } from "../support/process.js";
import { CLAIMS } from "./checker.js";
import { judge, newRunDir, runCluster } from "./launch.js";

/** Each edit is a file, the exact text that must be in it once, and what replaces that. */
const MUTANTS = {
  "the single-use guard removed": {
    kinds: ["clock_skew"],
    edits: [
      ["dist/sdk/store/start-execution.js", "set status = 'consumed'", "set status = 'approved'"],
      ["migrations/001_authority.sql", "unique index executions_one_per_approval", "index executions_one_per_approval"],
    ],
  },
  "a retry added": {
    kinds: ["cut_answer"],
    edits: [
      [
        "dist/gateway/relay/dispatch.js",
        "await send(relay, flight)",
        'await send(relay, flight).then((first) => (first.kind === "lost" ? send(relay, flight) : first))',
      ],
    ],
  },
};

function mutate(product, edits) {
  for (const part of ["dist", "migrations", "package.json"]) {
    cpSync(join(projectRoot, part), join(product, part), { recursive: true });
  }
  symlinkSync(join(projectRoot, "node_modules"), join(product, "node_modules"));
  for (const [file, text, replacement] of edits) {
    const parts = readFileSync(join(product, file), "utf8").split(text);
    if (parts.length !== 2) throw new Error(`${file} has "${text}" ${parts.length - 1} times. Update this mutant.`);
    writeFileSync(join(product, file), parts.join(replacement));
  }
}

async function isCaught({ kinds, edits }) {
  const dir = newRunDir();
  const work = { seed: "mutant", duration: 0, approvals: 100, faults: 2, limit: 180, clients: 16 };
  const settings = { ...work, kinds, dir, product: join(dir, "product") };
  mutate(settings.product, edits);
  await runCluster(settings);
  const { count, examples } = (await judge(settings)).violations.once;
  const arrivedTwice = examples.find((example) => example.includes("reached the upstream"));
  if (!arrivedTwice) throw new Error(`The checker saw no call arrive twice. The records are in ${dir}`);
  rmSync(dir, { recursive: true });
  return `"${CLAIMS.once}" was violated ${count} times: ${arrivedTwice}`;
}

const { values } = parseArgs({ options: { counts: { type: "string" } } });
const counts = { passed: 0, failed: 0 };
for (const [name, mutant] of Object.entries(MUTANTS)) {
  try {
    console.log(`Caught, with ${name}: ${await isCaught(mutant)}`);
    counts.passed++;
  } catch (error) {
    console.log(`FAILED, with ${name}: ${error.message}`);
    counts.failed++;
  }
}
if (values.counts) writeFileSync(values.counts, JSON.stringify(counts));
console.log(`mutants: ${counts.passed} passed, ${counts.failed} failed`);
process.exitCode = counts.failed === 0 ? 0 : 1;
