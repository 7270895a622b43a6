import type { Rate } from "../policy/rate.ts";
import type { Database } from "./database.ts";

const NOW = "(extract(epoch from statement_timestamp()) * 1000)::float8";
/** $2 calls ask at once. A call takes $4 milliseconds' worth of a bucket that holds $3. */
const GRANTED = `greatest(0, least($2, floor((${NOW} + $3 - greatest(r.full_at, ${NOW})) / $4 + 0.001)))::integer`;

const statement = {
  name: "take_from_bucket",
  text: `
    insert into onceover.rates as r (key, granted, full_at)
    select $1, granted, ${NOW} + granted * $4::float8
    from (select least($2::integer, round($3::float8 / $4::float8))::integer as granted) fresh
    on conflict (key) do update set granted = ${GRANTED}, full_at = greatest(r.full_at, ${NOW}) + ${GRANTED} * $4
    returning granted, greatest(1, ceil(full_at + $4 - $3 - ${NOW}))::float8 as wait`,
};

interface Asker {
  readonly resolve: (wait: number) => void;
  readonly reject: (error: unknown) => void;
}

/** Token buckets that all replicas share. Calls that ask together share a statement, and an empty bucket is not asked again. */
export class Buckets {
  readonly #database: Database;
  readonly #asking = new Map<string, Asker[]>();
  readonly #emptyUntil = new Map<string, number>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** 0 if the call may go on. Otherwise, the milliseconds until one could. */
  take(key: string, rate: Rate): Promise<number> {
    const wait = Math.ceil((this.#emptyUntil.get(key) ?? 0) - performance.now());
    if (wait > 0) return Promise.resolve(wait);
    this.#emptyUntil.delete(key);
    return new Promise((resolve, reject) => {
      const askers = this.#asking.get(key);
      if (askers) askers.push({ resolve, reject });
      else void this.#serve(key, rate, [{ resolve, reject }]);
    });
  }

  async #serve(key: string, { count, per }: Rate, queue: Asker[]): Promise<void> {
    this.#asking.set(key, queue);
    while (queue.length > 0) {
      const askers = queue.splice(0);
      try {
        type Taken = { granted: number; wait: number };
        const [{ granted, wait }] = (await this.#database.query(statement, [key, askers.length, per, per / count])) as [
          Taken,
        ];
        if (granted < askers.length) this.#emptyUntil.set(key, performance.now() + wait);
        askers.forEach(({ resolve }, place) => resolve(place < granted ? 0 : wait));
      } catch (error) {
        for (const { reject } of [...askers, ...queue.splice(0)]) reject(error);
      }
    }
    this.#asking.delete(key);
  }
}
