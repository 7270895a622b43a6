import pLimit, { type LimitFunction } from "p-limit";
import pg from "pg";
import { messageOf, StoreUnavailable } from "../errors.ts";
import { within } from "../within.ts";
import { Batcher, WORTHWHILE } from "./batcher.ts";
import {
  isOutage,
  StatementNotSent,
  StatementRefused,
  whyWritesRefused,
  type WritesRefused,
} from "./database-errors.ts";
import { pack } from "./packed-rows.ts";
import { confirmed, WAIT_FOR_STANDBY } from "./standby.ts";
import { PostgresPool, type PoolConfig } from "../network/postgres-pool.ts";

/** SQL that is prepared once per connection, under its name. Outside a transaction it is also planned once, for any values. */
export interface Statement {
  readonly name: string;
  readonly text: string;
}

/** Runs SQL on one connection. Text without values may hold several statements. */
export type Query = <Row>(statement: Statement | string, values?: readonly unknown[]) => Promise<Row[]>;

/** How to reach a PostgreSQL server or the embedded one. Both speak the same protocol and run the same SQL. */
export interface Endpoint {
  readonly config: PoolConfig;
  /** Set on each new connection, in milliseconds. PgBouncer refuses them as startup parameters. */
  readonly timeouts?: Readonly<Record<"statement_timeout" | "idle_in_transaction_session_timeout", number>>;
  /** True of the embedded store: no other process has it open, and it has one connection. */
  readonly exclusive: boolean;
  /** Stops the embedded store in the middle of whatever it does. Nothing that was committed is lost. */
  readonly cutOff?: () => void;
  /** Runs after the last connection has closed. */
  readonly release?: () => Promise<void>;
}

/** Every query has an index. Without this, a plan made while a table was empty would go on scanning it. */
const SESSION = `
  set enable_seqscan = off;
  set jit = off;
  set client_min_messages = warning;
  set default_transaction_isolation = 'read committed';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') <> 'remote_apply'`;

/**
 * Left to itself, PostgreSQL plans a statement anew each time while its tables grow, which took a sixth of its time under
 * load. Text is planned for its values, since a list's filters decide its index.
 */
type Planning = "force_generic_plan" | "auto";
const planningOf = (statement: Statement | string): Planning =>
  typeof statement === "string" ? "auto" : "force_generic_plan";

/** Connections that a burst of reads cannot take. */
const KEPT_FOR_URGENT = 4;

const MAX_ROWS = 256;
/** A row with more bytes than this is committed alone, so that small ones do not wait behind it. */
const LARGE = 64 * 1024;
/** The embedded store has one thread. With small batches it works on one while this thread prepares the next. */
const EMBEDDED_ROWS = 12;

interface Identified {
  readonly id: string;
}

export class Database {
  readonly endpoint: Endpoint;
  /** Set by a statement that met it, and cleared by `watchWrites`. */
  writesRefused: WritesRefused | undefined;
  readonly #pool: PostgresPool;
  readonly #limit: LimitFunction;
  /** Of each connection whose session has been set up. */
  readonly #planning = new WeakMap<pg.PoolClient, Planning>();
  readonly #commits = new Map<Statement, Batcher<Identified, boolean>>();
  readonly #reads = new Map<Statement, Batcher<object, unknown>>();
  #lastOutage: StoreUnavailable | undefined;

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
    // After a pause the driver would time a statement out with its answer unread, so `#send` keeps that timeout.
    this.#pool = new PostgresPool({ allowExitOnIdle: true, ...endpoint.config, query_timeout: 0 });
    const concurrency = Math.max(1, (endpoint.config.max ?? 1) - KEPT_FOR_URGENT);
    this.#limit = pLimit({ concurrency, rejectOnClear: true });
  }

  /**
   * One statement, in a transaction of its own. Throws StoreUnavailable. It waits its turn for as long as the database
   * answers those before it, so that a burst of calls is slow and is not taken for an outage.
   */
  readonly query: Query = (statement, values) =>
    this.#inTurn((query) => query(statement, values), planningOf(statement));

  /** Ahead of that queue. It is for the few that run one at a time, and that much else waits on: commits, leases, the clock. */
  readonly urgently: Query = (statement, values) =>
    this.#borrow((query) => query(statement, values), planningOf(statement));

  /**
   * Group commit: concurrent rows share one round trip and one flush to disk. The statement takes them as `pack` writes them,
   * and returns the `id` of each that it applied. This settles after the row's own commit, with whether it was.
   * A row that is large, or `alone`, gets a commit of its own.
   */
  async commitInGroup<Row extends Identified>(
    statement: Statement,
    row: Row,
    { alone = false } = {},
  ): Promise<boolean> {
    const send = async (rows: Identified[], isAlone: boolean): Promise<boolean[]> => {
      const returned = await (isAlone ? this.query : this.urgently)<Identified>(statement, pack(rows));
      const applied = new Set(returned.map(({ id }) => id));
      return rows.map(({ id }) => applied.has(id));
    };
    if (alone || Object.values(row).some((value) => value instanceof Uint8Array && value.length > LARGE)) {
      return (await send([row], true)).includes(true);
    }
    const most = (waiting: number) => (this.endpoint.exclusive && waiting <= WORTHWHILE ? EMBEDDED_ROWS : MAX_ROWS);
    const batcher = this.#commits.get(statement) ?? new Batcher(send, { most, idOf: ({ id }) => id });
    this.#commits.set(statement, batcher);
    return batcher.add(row);
  }

  /** The same for a read. The statement takes a JSON array, and returns one row for each of its items, in their order. */
  readInGroup<Row>(statement: Statement, input: object): Promise<Row> {
    const batcher =
      this.#reads.get(statement) ?? new Batcher((inputs: object[]) => this.query(statement, [JSON.stringify(inputs)]));
    this.#reads.set(statement, batcher);
    return batcher.add(input) as Promise<Row>;
  }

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

  /**
   * A read whose answer no failover to a synchronous standby can take back, if it `matters`. Use it for what is remembered, or
   * what a later statement builds on without looking again.
   */
  readDurably<Result>(
    read: (query: Query) => Promise<Result>,
    matters: (result: Result) => boolean = () => true,
  ): Promise<Result> {
    return this.#inTurn(async (query) => {
      const result = await read(query);
      if (!this.endpoint.exclusive && matters(result)) await query(WAIT_FOR_STANDBY);
      return result;
    });
  }

  async close(): Promise<void> {
    await this.#pool.end();
    await this.endpoint.release?.();
  }

  #inTurn<Result>(work: (query: Query) => Promise<Result>, planning?: Planning): Promise<Result> {
    return this.#limit(() => this.#borrow(work, planning)).catch((error: unknown) => {
      const wasCleared = error instanceof DOMException && error.name === "AbortError";
      throw wasCleared ? new StatementNotSent(messageOf(this.#lastOutage), { cause: this.#lastOutage }) : error;
    });
  }

  async #borrow<Result>(work: (query: Query) => Promise<Result>, planning: Planning = "auto"): Promise<Result> {
    const client = await this.#pool.connect().catch((error: unknown) => {
      throw this.#failed(new StatementNotSent(`cannot connect to the database: ${messageOf(error)}`, { cause: error }));
    });
    let broken: StoreUnavailable | undefined;
    let isReadOnly = false;
    const query: Query = async <Row>(statement: Statement | string, values?: readonly unknown[]) => {
      if (broken) throw broken;
      const { name, text } = typeof statement === "string" ? { name: undefined, text: statement } : statement;
      try {
        return (await this.#send(client, { name, text, values: values as unknown[] | undefined })).rows as Row[];
      } catch (error) {
        const cause = { cause: error };
        const refused = whyWritesRefused(error);
        this.writesRefused = refused ?? this.writesRefused;
        isReadOnly ||= refused === "read_only";
        if (wasRolledBack(error))
          throw this.#failed(new StatementRefused(`the database refused: ${error.message}`, cause));
        throw (broken = new StoreUnavailable(`the database did not answer: ${messageOf(error)}`, cause));
      }
    };
    try {
      if (this.#planning.get(client) !== planning) {
        const timeouts = Object.entries(this.endpoint.timeouts ?? {}).map(([name, ms]) => `set ${name} = ${ms};`);
        const session = this.#planning.has(client) ? "" : timeouts.join("") + SESSION;
        await query(`set plan_cache_mode = ${planning}; ${session}`);
        this.#planning.set(client, planning);
      }
      return await work(query);
    } finally {
      // A session may stay read-only for good, while a new one reaches the new primary or has the new default.
      client.release(broken ?? isReadOnly);
      if (broken ?? isReadOnly) this.endpoint.config.hosts?.checkAgain();
    }
  }

  async #send(client: pg.PoolClient, query: pg.QueryConfig): Promise<pg.QueryResult> {
    const { query_timeout: timeout } = this.endpoint.config;
    const answer = confirmed(client, query);
    const result = await (timeout ? within(timeout, answer) : answer);
    if (result === "overdue") throw new Error(`it was silent for ${timeout} ms`);
    return result;
  }

  /** In an outage, those who wait for a turn fail with it, and do not each wait out a timeout of their own. */
  #failed(error: StoreUnavailable): StoreUnavailable {
    if (!isOutage(error)) return error;
    this.#lastOutage = error;
    this.#limit.clearQueue();
    return error;
  }
}

/** Connection faults (08), shutdowns (57P), I/O (58) and internal errors (XX) can each strike after the commit. */
function wasRolledBack(error: unknown): error is pg.DatabaseError {
  return error instanceof pg.DatabaseError && !/^(08|57P|58|XX)/.test(error.code ?? "08") && error.severity !== "PANIC";
}

function ignore(): void {}
