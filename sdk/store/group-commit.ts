import { setImmediate as nextTurn } from "node:timers/promises";
import { StatementRefused, type Database, type Statement } from "./database.ts";

/** A row of a statement's input. */
export interface Row {
  readonly id: string;
}

/**
 * A statement's two parameters: the rows as JSON, and all their bytes in one buffer. In the JSON each Uint8Array is
 * `[start, length]`, which the statement declares as `int[]` and reads with `bytes`.
 */
export function pack(rows: readonly object[]): [string, Buffer] {
  const parts: Uint8Array[] = [];
  let start = 1;
  const plain = rows.map((row) => {
    const copy: Record<string, unknown> = {};
    for (const key in row) {
      const value = (row as typeof copy)[key];
      if (value instanceof Uint8Array) {
        parts.push(value);
        copy[key] = [start, value.length];
        start += value.length;
      } else if (value !== null && value !== undefined) {
        copy[key] = value;
      }
    }
    return copy;
  });
  return [JSON.stringify(plain), Buffer.concat(parts)];
}

/** SQL for the bytes that a packed column points to. */
export function bytes(column: string): string {
  return `substring($2::bytea from ${column}[1] for ${column}[2])`;
}

interface Waiting<Input> {
  readonly row: Input;
  readonly resolve: (applied: boolean) => void;
  readonly reject: (error: unknown) => void;
}

const MAX_ROWS = 256;
/** A row with more bytes than this travels alone, so that small ones do not wait behind it. */
const LARGE = 64 * 1024;

/** Past this many rows, a larger group saves little. */
const WORTHWHILE = 32;
/** The embedded store runs one statement at a time. Were a few calls all in one, its thread and ours would take turns. */
const EMBEDDED_ROWS = 12;

/** Lets the event loop turn for as long as each turn brings more rows. It never waits while there is nothing to do. */
export async function whileGrowing(queue: readonly unknown[], enough = WORTHWHILE): Promise<void> {
  for (let seen = 0; queue.length > seen && queue.length < enough; await nextTurn()) seen = queue.length;
}

/**
 * Lets concurrent callers share one round trip and one flush to disk. Rows that arrive while a commit is under way
 * form the next one, so a lone caller waits for nobody. The statement returns the `id` of each row that it applied.
 */
export class GroupCommit<Input extends Row> {
  readonly #database: Database;
  readonly #statementFor: (rows: readonly Input[]) => Statement;
  #queue: Waiting<Input>[] = [];
  #draining = false;
  /** Whether the last commit had more than one row. */
  #shared = false;

  constructor(database: Database, statement: Statement | ((rows: readonly Input[]) => Statement)) {
    this.#database = database;
    this.#statementFor = typeof statement === "function" ? statement : () => statement;
  }

  /** Settles after this row's own commit, with whether the statement's guards let it through. */
  commit(row: Input): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const waiting = { row, resolve, reject };
      if (Object.values(row).some((value) => value instanceof Uint8Array && value.length > LARGE)) {
        void this.#send([waiting]);
        return;
      }
      this.#queue.push(waiting);
      if (this.#draining) return;
      this.#draining = true;
      setImmediate(() => void this.#drain());
    });
  }

  async #drain(): Promise<void> {
    const { exclusive } = this.#database.endpoint;
    if (this.#shared) await whileGrowing(this.#queue, exclusive ? EMBEDDED_ROWS : WORTHWHILE);
    const group = this.#nextGroup(exclusive && this.#queue.length <= WORTHWHILE ? EMBEDDED_ROWS : MAX_ROWS);
    this.#shared = group.length > 1;
    await this.#send(group, this.#database.urgently);
    // After the rest of this turn of the event loop, so that all who are ready by then go together.
    if (this.#queue.length > 0) setImmediate(() => void this.#drain());
    else this.#draining = false;
  }

  /** Two rows with one id go in separate groups, or the answer could not say which of them was applied. */
  #nextGroup(most: number): Waiting<Input>[] {
    const group = new Map<string, Waiting<Input>>();
    const later: Waiting<Input>[] = [];
    for (const waiting of this.#queue) {
      if (group.size === most || group.has(waiting.row.id)) later.push(waiting);
      else group.set(waiting.row.id, waiting);
    }
    this.#queue = later;
    return [...group.values()];
  }

  async #send(group: Waiting<Input>[], query = this.#database.query): Promise<void> {
    try {
      const rows = group.map(({ row }) => row);
      const applied = new Set((await query<Row>(this.#statementFor(rows), pack(rows))).map(({ id }) => id));
      for (const { row, resolve } of group) resolve(applied.has(row.id));
    } catch (error) {
      // Only a statement that is known to have rolled back may be tried again: row by row, to spare the good ones.
      if (group.length > 1 && error instanceof StatementRefused) {
        await Promise.all(group.map((waiting) => this.#send([waiting])));
      } else {
        for (const { reject } of group) reject(error);
      }
    }
  }
}
