import type { Database } from "./database.ts";

const statement = { name: "now", text: "select (extract(epoch from clock_timestamp()) * 1000)::float8 as now" };

/**
 * The database's time, so that replicas agree on it whatever their own clocks say. Between readings it runs on by
 * whichever of the host's two clocks has moved further: the monotonic one stands still while a machine sleeps, and
 * the wall clock can be set back. Erring late only makes things expire sooner.
 */
export class Clock {
  readonly #database: Database;
  #reading = { database: Date.now(), wall: Date.now(), monotonic: performance.now() };

  constructor(database: Database) {
    this.#database = database;
  }

  /** Milliseconds since the epoch. */
  now(): number {
    const { database, wall, monotonic } = this.#reading;
    return Math.floor(database + Math.max(performance.now() - monotonic, Date.now() - wall));
  }

  async synchronize(): Promise<void> {
    const asked = performance.now();
    const [{ now }] = (await this.#database.query<{ now: number }>(statement)) as [{ now: number }];
    const monotonic = performance.now();
    // The true time lies between `now` and `now` plus the round trip. An estimate within those bounds is kept, so a
    // process that was paused with the answer in its socket does not set its clock back by the length of the pause.
    const database = Math.min(Math.max(this.now(), now), now + (monotonic - asked));
    this.#reading = { database, wall: Date.now(), monotonic };
  }
}
