import type { Log } from "../logger.ts";
import type { Rate } from "../policy/rate.ts";

const WARN_EVERY = 60_000;
const MAX_AGENTS = 10_000;

interface Bucket {
  fullAt: number;
  dropped: number;
  warnedAt: number;
}

/** A refusal costs its caller nothing and the database a row, so each agent gets only so many of them stored. */
export class RefusalBudget {
  readonly #log: Log;
  readonly #buckets = new Map<string, Bucket>();

  constructor(log: Log) {
    this.#log = log;
  }

  /** Whether this refusal's certificate may be stored. */
  take(tenant: string, agent: string, { count, per, text }: Rate): boolean {
    const now = performance.now();
    const key = JSON.stringify([tenant, agent, text]);
    let bucket = this.#buckets.get(key);
    if (!bucket) {
      if (this.#buckets.size >= MAX_AGENTS) this.#forgetFull(now);
      this.#buckets.set(key, (bucket = { fullAt: now, dropped: 0, warnedAt: -Infinity }));
    }
    const fullAt = Math.max(bucket.fullAt, now) + per / count;
    if (fullAt - now <= per + 0.001) {
      bucket.fullAt = fullAt;
      return true;
    }
    bucket.dropped++;
    if (now - bucket.warnedAt >= WARN_EVERY) {
      bucket.warnedAt = now;
      this.#log.warn(
        { tenant, agent, dropped: bucket.dropped },
        "an agent's refusals are past limits.refusals, and are not stored",
      );
    }
    return false;
  }

  #forgetFull(now: number): void {
    for (const [key, { fullAt }] of this.#buckets) if (fullAt <= now) this.#buckets.delete(key);
  }
}
