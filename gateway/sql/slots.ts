import { Refusal } from "./refusal.ts";

/** Statements that run at once: in SQLite for a whole server, and in PostgreSQL for each database. */
export const CONCURRENCY = 8;
/** Added to the deadline, so that a call outwaits whatever held a slot when it came. */
const PATIENCE_MS = 5000;

/** Lets a few calls work at once, and the rest wait their turn. */
export class Slots {
  readonly #wait: number;
  readonly #waiting = new Set<() => void>();
  #free = CONCURRENCY;

  constructor(deadline: number) {
    this.#wait = deadline + PATIENCE_MS;
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await this.#turn();
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    }
  }

  #turn(): Promise<void> {
    return new Promise((resolve, reject) => {
      const take = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(take);
        resolve();
      };
      const timer = setTimeout(() => {
        this.#waiting.delete(take);
        reject(new Refusal("deadline_exceeded", "other statements kept the database busy; try again"));
      }, this.#wait);
      this.#waiting.add(take);
    });
  }
}
