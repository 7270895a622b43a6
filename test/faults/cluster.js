/** cluster.js OPTIONS_JSON: one run, inside the namespaces that launch.js made. It leaves its records in `dir`. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabasePair } from "./database-host.js";
import { injectFaults } from "./faults.js";
import { GatewayHost, startUpstream } from "./hosts.js";
import { openJournal } from "./journal.js";
import { buildNetwork, GATEWAYS } from "./network.js";
import { Operator } from "./operator.js";
import { enrolPasskey } from "./passkey.js";
import { Replicas } from "./replicas.js";
import { Schedule } from "./schedule.js";
import { Visit } from "./visit.js";

// The launcher has gone. With this process the namespaces go too, and all that runs in them.
process.stdin.on("end", () => process.exit(1));
let isCutShort = false;
process.stdin.on("data", () => (isCutShort = true));

const MIN_CLIENTS = 16;
const options = JSON.parse(process.argv[2]);
const { dir, seed, kinds, product } = options;

await buildNetwork();
const database = new DatabasePair(dir);
const [upstream] = await Promise.all([startUpstream(dir, seed), database.start()]);
const gateways = GATEWAYS.map((name) => new GatewayHost(name, dir, product, database.url));
await Promise.all(gateways.map((gateway) => gateway.start()));

const passkey = options.jobs.includes("passkeys") ? enrolPasskey(gateways[0], dir) : undefined;

const began = performance.now();
const seconds = () => Math.round((performance.now() - began) / 1000);
const counts = Object.fromEntries(kinds.map((kind) => [kind, 0]));
const faults = () => Object.values(counts).reduce((sum, count) => sum + count, 0);
const hasAllKinds = () => kinds.every((kind) => counts[kind] > 0);
let visits = 0;
const schedule = new Schedule(options);

const lacksOnlyProbes = () =>
  seconds() >= options.duration && schedule.progress === 1 && faults() >= options.faults && hasAllKinds();
const isDone = () => lacksOnlyProbes() && schedule.isMet;
const isOver = () => isDone() || isCutShort || seconds() >= options.limit;
/** Faults keep step with approvals, so that they are spread over the whole run on a machine of any speed. */
const isDue = () =>
  schedule.approvals > 0 &&
  (!hasAllKinds() || schedule.progress === 1 || faults() <= schedule.progress * options.faults);

const [told, journal] = ["told.jsonl", "faults.jsonl"].map((name) => openJournal(join(dir, name)));
const replicas = new Replicas();
const world = {
  seed,
  replicas,
  upstream,
  passkey,
  told,
  isOver,
  onGrant: () => schedule.approvals++,
  onProbe: (limit) => schedule.probes[limit]++,
};
const operator = new Operator(world);

/**
 * Clients join while answers are quick. Too many for the machine would time out, retry, and get nothing done. Most leave
 * for the last probes, which take many steps in turn.
 */
let busy = MIN_CLIENTS;
const pacing = setInterval(() => {
  busy = replicas.wereSlow() ? Math.max(MIN_CLIENTS, busy * 0.9) : Math.min(options.clients, busy + 8);
  if (lacksOnlyProbes()) busy = MIN_CLIENTS;
}, 1000);

async function client(_, index) {
  while (!isOver()) await (index < busy ? schedule.work(new Visit(world, ++visits)) : sleep(1000));
}

const progress = setInterval(
  () =>
    console.error(`${seconds()} s: ${schedule.approvals} approvals, ${faults()} faults, ${Math.round(busy)} clients`),
  20_000,
);
await Promise.all([
  Promise.resolve(passkey).then(() =>
    injectFaults({
      seed,
      kinds,
      counts,
      journal,
      isOver,
      isDue,
      isShort: () => faults() < options.faults,
      gateways,
      database,
      upstream,
      replicas,
      told,
    }),
  ),
  operator.work(),
  ...Array.from({ length: options.clients }, client),
]);
clearInterval(progress);
clearInterval(pacing);
const summary = { seconds: seconds(), requests: replicas.requests, faults: counts };

await operator.settle();
await operator.exportEvidence(dir);
const halts = gateways.filter((gateway) => gateway.hasLogged("database_restored")).map(({ name }) => name);
const crashes = gateways.flatMap(({ name, crashes: all }) => all.map((how) => `${name} ended by itself: ${how}`));
await Promise.all([...gateways.map((gateway) => gateway.kill()), told.close(), journal.close(), replicas.close()]);
await upstream.stop();
writeFileSync(join(dir, "summary.json"), JSON.stringify({ ...summary, crashes, halts }));
process.exit(0);
