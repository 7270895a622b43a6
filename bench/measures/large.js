/** Arguments and results of 1 MB and 10 MB: their time, their memory, and small calls beside them. */
import { writeFileSync } from "node:fs";
import { withCleanup } from "../../test/support/cleanup.js";
import { newOrder } from "../rig/caller.js";
import * as start from "../rig/contenders.js";
import { drive, driveUntil, median, percentile } from "../rig/drive.js";
import { memoryOf } from "../rig/usage.js";

const LINE = 'A line of a long text, with "quotes" and a break.\n';
const CALLS = 10;

function argumentsFor(where, megabytes) {
  const bytes = megabytes * 1e6;
  const bulk = where === "result" ? { pad: bytes } : { note: LINE.repeat(bytes / LINE.length) };
  return () => ({ ...newOrder(), ...bulk });
}

/** Each has a new gateway, because a process does not give back all the memory that it once had. */
async function measure(upstream, database, newArguments, { seconds, warmUp }) {
  const { gateway, on } = await start.onceover({ http: { url: upstream.url } }, database);
  const { caller } = await on("http");
  const [small, large] = [() => caller.call(), () => caller.call(newArguments())];
  const { pid } = gateway.process;
  await drive(warmUp / 2, 32, small);
  const alone = await drive(seconds / 2, 1, small);

  // This makes Linux forget the peak so far.
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const before = memoryOf(pid);
  const { times } = await driveUntil((done) => done === CALLS, 1, large);
  const memory = memoryOf(pid, "VmHWM") - before;

  const [beside] = await Promise.all([drive(seconds, 1, small), drive(seconds, 1, large)]);
  caller.reconcile();
  const [smallAlone, smallBeside] = [median(alone.times), median(beside.times)];
  return { time: median(times), memory, smallAlone, smallBeside, p99Beside: percentile(beside.times, 0.99) };
}

export async function large(pace) {
  const upstream = await start.upstream();
  const found = { arguments: {}, result: {} };
  for (const where of Object.keys(found)) {
    for (const megabytes of [1, 10]) {
      found[where][megabytes] = await withCleanup(async () =>
        measure(upstream, await start.postgres(), argumentsFor(where, megabytes), pace),
      );
    }
  }
  return found;
}
