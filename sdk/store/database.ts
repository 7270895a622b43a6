import pg from "pg";
import { messageOf, StoreUnavailable } from "../errors.ts";
import { Turns } from "./turns.ts";

/** SQL that is prepared once per connection, under its name. */
export interface Statement {
  readonly name: string;
  readonly text: string;
}

/** The database answered with an error, so this statement is known to have changed nothing. */
export class StatementRefused extends StoreUnavailable {}

/** No connection could be had, so the statement was never sent. */
class NotConnected extends StoreUnavailable {}

/** After any other failure, the statement may have been committed. */
export function changedNothing(error: unknown): boolean {
  return error instanceof StatementRefused || error instanceof NotConnected;
}

/** Runs SQL on one connection. Text without values may hold several statements. */
export type Query = <Row>(statement: Statement | string, values?: readonly unknown[]) => Promise<Row[]>;

/** How to reach a PostgreSQL server or the embedded one. Both speak the same protocol and run the same SQL. */
export interface Endpoint {
  readonly config: pg.PoolConfig;
  /** True of the embedded store: no other process has it open, and it has one connection. */
  readonly exclusive: boolean;
  /** Runs after the last connection has closed. */
  readonly release?: () => Promise<void>;
}

/** Every query has an index. Without this, a plan made while a table was empty would go on scanning it. */
const SESSION = `
  set enable_seqscan = off;
  set jit = off;
  set default_transaction_isolation = 'read committed';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

/** Connections that a burst of reads cannot take. */
const KEPT_FOR_URGENT = 4;

export class Database {
  readonly endpoint: Endpoint;
  readonly #pool: pg.Pool;
  readonly #turns: Turns;
  readonly #prepared = new WeakSet<pg.PoolClient>();

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
    this.#pool = new pg.Pool({ allowExitOnIdle: true, ...endpoint.config });
    this.#turns = new Turns(Math.max(1, (endpoint.config.max ?? 1) - KEPT_FOR_URGENT));
    // A connection that breaks is dropped by the pool, and whichever query it was running reports the failure.
    this.#pool.on("error", ignore);
    this.#pool.on("connect", (client) => client.on("error", ignore));
  }

  /**
   * One statement, in a transaction of its own. Throws StoreUnavailable. It waits its turn for as long as the database
   * answers those before it, so that a burst of calls is slow and is not taken for an outage.
   */
  readonly query: Query = (statement, values) => this.#turns.take(() => this.urgently(statement, values));

  /** Ahead of that queue. It is for the few that run one at a time, and that much else waits on: commits, leases, the clock. */
  readonly urgently: Query = (statement, values) => this.#borrow((query) => query(statement, values));

  /** The embedded store does nothing else meanwhile, so `work` must use only the query that it is given. */
  transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    return this.#borrow(async (query) => {
      await query("begin");
      try {
        const result = await work(query);
        await query("commit");
        return result;
      } catch (error) {
        await query("rollback").catch(ignore);
        throw error;
      }
    });
  }

  async close(): Promise<void> {
    await this.#pool.end();
    await this.endpoint.release?.();
  }

  async #borrow<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    const client = await this.#pool.connect().catch((error: unknown) => {
      const failure = new NotConnected(`cannot connect to the database: ${messageOf(error)}`, { cause: error });
      this.#turns.dismiss(failure);
      throw failure;
    });
    let broken: StoreUnavailable | undefined;
    const query: Query = async <Row>(statement: Statement | string, values?: readonly unknown[]) => {
      if (broken) throw broken;
      const { name, text } = typeof statement === "string" ? { name: undefined, text: statement } : statement;
      try {
        return (await client.query({ name, text, values: values as unknown[] | undefined })).rows as Row[];
      } catch (error) {
        if (wasRolledBack(error))
          throw new StatementRefused(`the database refused: ${error.message}`, { cause: error });
        throw (broken = new StoreUnavailable(`the database did not answer: ${messageOf(error)}`, { cause: error }));
      }
    };
    try {
      if (!this.#prepared.has(client)) {
        await query(SESSION);
        this.#prepared.add(client);
      }
      return await work(query);
    } finally {
      client.release(broken);
    }
  }
}

/** Connection faults (08), shutdowns (57P), I/O (58) and internal errors (XX) can each strike after the commit. */
function wasRolledBack(error: unknown): error is pg.DatabaseError {
  return error instanceof pg.DatabaseError && !/^(08|57P|58|XX)/.test(error.code ?? "08") && error.severity !== "PANIC";
}

function ignore(): void {}
