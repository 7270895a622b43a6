/** What runs in the worker thread. */
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { parentPort } from "node:worker_threads";
import { InvalidArguments } from "../errors.ts";
import type { RawJson } from "../json/raw-json.ts";
import type { Job, JobEnd } from "./thread.ts";
import { packed, unpacked } from "./values.ts";

/** V8 would keep the garbage of several such jobs, at hundreds of megabytes each, before it collected any. */
const COLLECT_AFTER = 2 * 1024 * 1024;

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc") as () => void;

async function run({ url, name, args }: Job): Promise<JobEnd> {
  try {
    const jobs = (await import(url)) as Record<string, (...args: unknown[]) => unknown>;
    const job = jobs[name];
    if (!job) return { failed: `it has no job ${name}` };
    const given: RawJson[] = [];
    return { result: packed(job(...(unpacked(args, given) as unknown[])), given, true) };
  } catch (error) {
    return error instanceof InvalidArguments ? { invalid: error.message } : { failed: (error as Error).name };
  }
}

parentPort?.on("message", (job: Job & { readonly size: number }) => {
  const { size } = job;
  void run(job).then((end) => {
    const bytes = "result" in end && end.result instanceof Uint8Array ? end.result : undefined;
    // Bytes that share their memory with nothing else are handed over, and not copied.
    const isOwn = bytes !== undefined && bytes.length === bytes.buffer.byteLength;
    parentPort?.postMessage(end, isOwn ? [bytes.buffer as ArrayBuffer] : []);
    if (size > COLLECT_AFTER) setImmediate(collectGarbage);
  });
});
