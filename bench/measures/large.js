/** Arguments and results of 1 MB and 10 MB: their time, their memory, and small calls beside them. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { onCleanup, withCleanup } from "../../test/support/cleanup.js";
import * as start from "../rig/contenders.js";
import { drive, median, percentile } from "../rig/drive.js";
import { memoryOf } from "../rig/usage.js";

const CALLS = 10;

/** Each has a new gateway, because a process does not give back all the memory that it once had. */
async function measure(servers, bulk, { seconds, warmUp }) {
  const { gateway, on } = await start.onceover(servers, await start.postgres());
  const { caller } = await on("small");
  const small = () => caller.call();
  const { pid } = gateway.process;
  const workerData = { url: gateway.mcpUrl("large"), token: gateway.token("coder"), ...bulk };
  const worker = new Worker(new URL("../rig/large-caller.js", import.meta.url), { workerData });
  onCleanup(() => worker.terminate());
  const large = async (until) => {
    worker.postMessage(until);
    return (await once(worker, "message"))[0];
  };
  await drive(warmUp, 32, small);
  const before = await drive(seconds / 2, 1, small);
  // Until the gateway no longer has large calls make way for those.
  await sleep(1100);

  // This makes Linux forget the peak so far.
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const resident = memoryOf(pid);
  const times = await large({ calls: CALLS });
  const memory = memoryOf(pid, "VmHWM") - resident;

  const [beside, timesBeside] = await Promise.all([drive(seconds * 3, 1, small), large({ seconds: seconds * 3 })]);
  const after = await drive(seconds / 2, 1, small);
  caller.reconcile();
  const [smallAlone, smallBeside] = [median([...before.times, ...after.times]), median(beside.times)];
  return {
    time: median(times),
    timeBeside: median(timesBeside),
    memory,
    smallAlone,
    smallBeside,
    p99Beside: percentile(beside.times, 0.99),
  };
}

export async function large(pace) {
  // The large calls have an upstream and a thread of their own, so that only the gateway can hold up the small ones.
  const servers = { small: { url: (await start.upstream()).url }, large: { url: (await start.upstream()).url } };
  const found = { arguments: {}, result: {} };
  for (const where of Object.keys(found)) {
    for (const megabytes of [1, 10]) {
      found[where][megabytes] = await withCleanup(() => measure(servers, { where, bytes: megabytes * 1e6 }, pace));
    }
  }
  return found;
}
