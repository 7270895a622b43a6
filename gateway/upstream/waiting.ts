import type { Signal } from "../../sdk/signal.ts";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 30_000;
/** A longer delay makes `setTimeout` fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** A child or stream that lasted this long was not part of a run of failures. */
export const STEADY_MS = 10_000;

/** The pause after so many failures in a row. The jitter keeps replicas from returning all at once. */
export function backoff(failures: number): number {
  return Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}

/** The promise's value, or undefined once `ms` have passed or the signal fires. The work itself goes on. */
export function within<T>(ms: number, promise: Promise<T>, signal?: Signal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const stop = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
    };
    const giveUp = (): void => {
      stop();
      resolve(undefined);
    };
    const timer = setTimeout(giveUp, signal?.aborted ? 0 : Math.min(ms, LONGEST_TIMER_MS));
    signal?.addEventListener("abort", giveUp);
    promise.finally(stop).then(resolve, reject);
  });
}
