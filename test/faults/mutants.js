/** `npm run faults:mutants`: breaks a copy of the product on purpose. The checker has to notice, from the upstream's record. */
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { mustRun, projectRoot } from "../support/process.js";
import { CLAIMS } from "./checker.js";
import { judge, newRunDir, runCluster } from "./launch.js";

const EXECUTIONS = "migrations/030_running_executions.sql";
const PAYMENTS = { jobs: ["payment"], approvals: 100, faults: 2 };
/** Replicas that race are fault enough. */
const races = (job, probes) => ({ jobs: [job], probes, approvals: 0, faults: 0, kinds: [] });

/** Each edit is a file, the exact text that must be in it once, and what replaces that. */
const MUTANTS = {
  "the single-use guard removed": {
    claim: "once",
    work: { ...PAYMENTS, kinds: ["clock_skew"] },
    edits: [
      ["sdk/core/start.ts", "set status = 'consumed'", "set status = 'approved'"],
      [EXECUTIONS, "unique index executions_one_per_approval", "index executions_one_per_approval"],
    ],
  },
  "a retry added": {
    claim: "once",
    work: { ...PAYMENTS, kinds: ["cut_answer"] },
    edits: [
      [
        "gateway/relay/dispatch.ts",
        "=> send(relay, attempt, meta)",
        '=> send(relay, attempt, meta).then((first) => (first.kind === "lost" ? send(relay, attempt, meta) : first))',
      ],
      ["sdk/core/start.ts", "this.#used = true;", ""],
    ],
  },
  "the unique index on a key's attempts removed": {
    claim: "key",
    work: races("refunds", 1),
    edits: [[EXECUTIONS, "unique index executions_one_per_attempt", "index executions_one_per_attempt"]],
  },
  "the budget checked by the read alone": {
    claim: "budget",
    work: races("purchases", 10),
    edits: [
      [
        "migrations/031_narrow_running_executions.sql",
        "raise exception 'over budget' using errcode = 'OB001';",
        "null;",
      ],
    ],
  },
};

async function mutate(product, edits) {
  for (const part of ["dist", "sdk", "gateway", "migrations", "scripts", "package.json", "tsconfig.json"]) {
    cpSync(join(projectRoot, part), join(product, part), { recursive: true });
  }
  symlinkSync(join(projectRoot, "node_modules"), join(product, "node_modules"));
  for (const [file, text, replacement] of edits) {
    const parts = readFileSync(join(product, file), "utf8").split(text);
    if (parts.length !== 2) throw new Error(`${file} has "${text}" ${parts.length - 1} times. Update this mutant.`);
    writeFileSync(join(product, file), parts.join(replacement));
  }
  if (edits.some(([file]) => file.endsWith(".ts")))
    await mustRun(process.execPath, [join(product, "scripts/bundle.js")]);
}

async function isCaught({ claim, work, edits }) {
  const dir = newRunDir();
  const settings = {
    seed: "mutant",
    duration: 0,
    limit: 180,
    clients: 16,
    ...work,
    dir,
    product: join(dir, "product"),
  };
  await mutate(settings.product, edits);
  await runCluster(settings);
  const { count, examples } = (await judge(settings)).violations[claim];
  const arrival = examples.find((example) => example.includes("reached the upstream"));
  if (!arrival) throw new Error(`No call in the upstream's record broke "${CLAIMS[claim]}". The records are in ${dir}`);
  rmSync(dir, { recursive: true });
  return `"${CLAIMS[claim]}" was violated ${count} times: ${arrival}`;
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
