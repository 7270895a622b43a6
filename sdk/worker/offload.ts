/**
 * Runs a function in the worker thread when its text is large, and in place when it is not. Either way it is the same
 * function, so size changes nothing of what is done with a message.
 */
import { IS_BUNDLED } from "../bundled.ts";
import { runInThread } from "./thread.ts";
import { packed, unpacked } from "./values.ts";

/** In characters. Reading and hashing so much takes milliseconds. */
const LARGE = 256 * 1024;
/** Values cost more than characters, so a shorter text with so many commas is large too. */
const MANY_VALUES = 8192;

export function isLarge(text: string): boolean {
  if (text.length >= LARGE) return true;
  if (text.length < 2 * MANY_VALUES) return false;
  let commas = 0;
  for (let at = text.indexOf(","); at !== -1 && commas < MANY_VALUES; at = text.indexOf(",", at + 1)) commas++;
  return commas === MANY_VALUES;
}

/**
 * `job` is exported under its own name by the module at `url`, and uses nothing but its arguments. They and its result
 * are plain data, bytes or RawJson. In the thread, any error but InvalidArguments becomes WorkerFailed.
 */
export function offloaded<Args extends unknown[], Result>(url: string, job: (...args: Args) => Result) {
  return async (text: string | Uint8Array, ...args: Args): Promise<Result> => {
    if (typeof text === "string" ? !isLarge(text) : text.length < LARGE) return job(...args);
    return inThread(url, job, text.length, ...args);
  };
}

/** The same for a job that a short text can make long, such as a diff. `size` is its place in the queue. */
export async function inThread<Args extends unknown[], Result>(
  url: string,
  job: (...args: Args) => Result,
  size: number,
  ...args: Args
): Promise<Result> {
  // A bundle has no file for the thread to run.
  if (IS_BUNDLED) return job(...args);
  const given: Parameters<typeof packed>[1] = [];
  const sent = packed(args, given) as unknown[];
  return unpacked(await runInThread({ url, name: job.name, args: sent }, size), given) as Result;
}
