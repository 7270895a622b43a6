import type { Database } from "./database.ts";

const statement = { name: "now", text: "select (extract(epoch from clock_timestamp()) * 1000)::float8 as now" };

/** The host's two clocks. The monotonic one stands still while a machine sleeps, and the wall clock can be set. */
interface Moment {
  readonly wall: number;
  readonly monotonic: number;
}

/**
 * The database's time, so that replicas agree on it whatever their own clocks say. Between readings, a wall clock
 * that leaps ahead cannot be told from a machine that has slept. So there are two estimates, each of which errs on
 * the safe side: what is issued is never dated ahead, and what has expired is never taken for fresh.
 */
export class Clock {
  readonly #database: Database;
  #readAt = moment();
  #early = this.#readAt.wall;
  #late = this.#readAt.wall;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Milliseconds since the epoch, for dating things and counting their lives from. It ignores the wall clock. */
  now(): number {
    return Math.floor(this.#early + performance.now() - this.#readAt.monotonic);
  }

  /** Whether either of the host's clocks says that it is later than this. */
  mayHavePassed(instant: number): boolean {
    return this.#late + mostElapsed(this.#readAt, moment()) > instant;
  }

  async synchronize(): Promise<void> {
    const asked = moment();
    const [{ now }] = (await this.#database.urgently<{ now: number }>(statement)) as [{ now: number }];
    const answered = moment();
    // The true time lies between `now` and `now` plus the round trip. An estimate within those bounds is kept, so a
    // process that was paused with the answer in its socket does not set its clock back by the length of the pause.
    const bounded = (estimate: number, trip: number): number => Math.min(Math.max(estimate, now), now + trip);
    const early = this.#early + answered.monotonic - this.#readAt.monotonic;
    this.#early = bounded(early, answered.monotonic - asked.monotonic);
    this.#late = bounded(this.#late + mostElapsed(this.#readAt, answered), mostElapsed(asked, answered));
    this.#readAt = answered;
  }
}

function moment(): Moment {
  return { wall: Date.now(), monotonic: performance.now() };
}

function mostElapsed(from: Moment, to: Moment): number {
  return Math.max(to.monotonic - from.monotonic, to.wall - from.wall);
}
