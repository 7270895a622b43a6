/** The one worker thread. It starts when there is work, does one job at a time, and ends when idle to free its memory. */
import { Worker } from "node:worker_threads";
import { codeOf, InvalidArguments, OnceoverError } from "../errors.ts";
import { toTransfer } from "./mapped-memory.ts";

export interface Job {
  readonly url: string;
  readonly name: string;
  readonly args: readonly unknown[];
}

export type JobEnd = { readonly result: unknown } | { readonly invalid: string } | { readonly failed: string };

/** The job gave no result, and changed nothing. The message quotes nothing of its arguments. */
export class WorkerFailed extends OnceoverError {
  constructor(cause: string) {
    super("gateway_unavailable", `the worker thread for large messages failed (${cause})`);
  }
}

interface Waiting {
  readonly job: Job;
  readonly size: number;
  readonly due: number;
  readonly end: (end: JobEnd) => void;
}

/** With Node 24's larger young generation, a thread that runs out of memory overshoots, and the whole process aborts. */
const LIMITS = { maxYoungGenerationSizeMb: 24 };
const IDLE_MS = 5000;
/** A job lets shorter ones go first, for a millisecond for each so many of its characters. */
const CHARACTERS_PER_MS = 16 * 1024;

const queue: Waiting[] = [];
const unended = new Set<Promise<JobEnd>>();
let running: Waiting | undefined;
let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;

/** How often the thread has ended. What it read for the event loop is mostly garbage by then. */
export let threadsEnded = 0;

export async function runInThread(job: Job, size: number): Promise<unknown> {
  const ending = new Promise<JobEnd>((resolve) => {
    queue.push({ job, size, due: performance.now() + size / CHARACTERS_PER_MS, end: resolve });
    // Copying a text to the thread takes time too, so it has a turn of the loop to itself.
    setImmediate(runNext);
  });
  unended.add(ending);
  const end = await ending;
  unended.delete(ending);
  if ("result" in end) return end.result;
  throw "invalid" in end ? new InvalidArguments(end.invalid) : new WorkerFailed(end.failed);
}

/** Settles when the jobs that there are now have ended. */
export function jobsEnded(): Promise<unknown> {
  return Promise.all(unended);
}

function runNext(): void {
  if (running) return;
  clearTimeout(idle);
  running = queue.sort((a, b) => a.due - b.due).shift();
  if (!running) {
    thread?.unref();
    idle = setTimeout(stop, IDLE_MS).unref();
    return;
  }
  try {
    (thread ??= start()).ref();
    const [args, buffers] = toTransfer(running.job.args);
    thread.postMessage({ ...running.job, args, size: running.size }, buffers);
  } catch (error) {
    finish({ failed: codeOf(error) ?? "it could not be started" });
  }
}

function finish(end: JobEnd): void {
  running?.end(end);
  running = undefined;
  setImmediate(runNext);
}

function start(): Worker {
  const worker = new Worker(new URL("./worker.js", import.meta.url), { execArgv: [], resourceLimits: LIMITS });
  const fail = (cause: string): void => {
    if (thread !== worker) return;
    stop();
    finish({ failed: cause });
  };
  return worker
    .on("message", (end: JobEnd) => thread === worker && finish(end))
    .on("messageerror", () => fail("its result could not be read"))
    .on("error", (error) => fail(codeOf(error) ?? error.name))
    .on("exit", () => fail("it ended"));
}

function stop(): void {
  threadsEnded++;
  void thread?.terminate();
  thread = undefined;
}
