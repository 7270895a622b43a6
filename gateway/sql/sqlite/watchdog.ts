/** A thread in the child. While the engine holds the main thread, it ends a process that is too large, or an orphan. */
import { parentPort, workerData } from "node:worker_threads";

const MAX_RESIDENT_BYTES = 512 * 2 ** 20;
const INTERVAL_MS = 10;

const { busy, parent } = workerData as { readonly busy: Int32Array; readonly parent: number };

function isOrphan(): boolean {
  try {
    process.kill(parent, 0);
    return process.ppid !== parent;
  } catch {
    return true;
  }
}

parentPort?.postMessage("watching");
for (;;) {
  Atomics.wait(busy, 0, 0);
  Atomics.wait(busy, 0, 1, INTERVAL_MS);
  if (process.memoryUsage.rss() > MAX_RESIDENT_BYTES || isOrphan()) process.kill(process.pid, "SIGKILL");
}
