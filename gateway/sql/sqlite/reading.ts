/** One request against one SQLite file. This runs in the child process. */
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { messageOf } from "../../../sdk/errors.ts";
import { Access, withoutHidden, type Lists } from "../access.ts";
import type { Inspection, Job, Result, Stage } from "../engine.ts";
import { Refusal } from "../refusal.ts";
import { exactNumberCell, floatCell, NO_ROWS, RowCollector, type Rows } from "../rows.ts";
import { Compiler } from "./compiler.ts";
import { Mirror } from "./mirror.ts";
import { describe, readTables } from "./schema.ts";
import { fold, readStatement, setsOrder } from "./statement.ts";

export interface Target {
  readonly file: string;
  readonly lists: Lists;
  readonly deadline: number;
}

type Value = null | bigint | number | string | Uint8Array;

/** The longest string, blob or row that the engine reads or builds. */
const MAX_VALUE_BYTES = 64 * 2 ** 20;

let lastMirror: { readonly key: string; readonly mirror: Mirror } | undefined;

export function inspect(target: Target): Promise<Inspection> {
  return withDatabase(target, (db) => {
    const tables = readTables(db);
    const everything = new Map(tables.map((table) => [fold(table.name), { table, hidden: new Set<string>() }]));
    const visible = mirrorOf(db, target.lists)?.visible ?? everything;
    return { tables: describe(db, visible), unmatched: new Access(target.lists).unmatched(tables) };
  });
}

export function run(target: Target, job: Job, reached: (stage: Stage) => Promise<void>): Promise<Result> {
  return withDatabase(target, async (db) => {
    const statement = readStatement(job.sql);
    const mirror = mirrorOf(db, target.lists);
    const shown = (text: string) => (mirror ? withoutHidden(text, mirror.hiddenColumns, job.sql) : text);
    const compiler = new Compiler(db);
    let compiled: StatementSyncInstance;
    try {
      mirror?.check(statement);
      compiled = compiler.compile(statement.text, (table, column) => {
        // Positions mean nothing here, where a cursor may be on an index.
        if (typeof column === "string") mirror?.checkRead(statement, table, column);
      });
    } catch (error) {
      throw error instanceof Refusal && error.message.startsWith("ambiguous")
        ? new Refusal(error.code, shown(error.message))
        : error;
    }
    compiler.allowOnlyReads();
    await reached(job.action === "execute" ? "running" : "accepted");
    const ordered = setsOrder(statement);
    if (job.action === "validate") return { ...NO_ROWS, ordered };
    return { ...(job.action === "explain" ? planOf(db, statement.text, job, shown) : rowsOf(compiled, job)), ordered };
  });
}

/** One transaction, so that the schema that was checked is the schema that is read. */
async function withDatabase<T>(target: Target, work: (db: DatabaseSyncInstance) => T | Promise<T>): Promise<T> {
  const db = open(target);
  try {
    db.exec("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; BEGIN");
    return await work(db);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("execution_error", messageOf(error));
  } finally {
    // The binding keeps a closed connection, and its lock, until its statements are collected.
    db.setAuthorizer(null);
    if (db.isTransaction) db.exec("ROLLBACK");
    db.close();
  }
}

function open({ file, deadline }: Target): DatabaseSyncInstance {
  try {
    return new DatabaseSync(file, {
      readOnly: true,
      defensive: true,
      enableDoubleQuotedStringLiterals: true,
      // A wait for a writer's lock ends with the process, at the deadline.
      timeout: 2 * deadline,
      limits: { attach: 0, length: MAX_VALUE_BYTES },
    });
  } catch {
    throw new Refusal("execution_error", "the database cannot be opened");
  }
}

function mirrorOf(db: DatabaseSyncInstance, lists: Lists): Mirror | undefined {
  const access = new Access(lists);
  if (!access.restricts) return undefined;
  const key = JSON.stringify([lists, db.prepare("SELECT sql FROM sqlite_schema").all()]);
  if (lastMirror?.key !== key) lastMirror = { key, mirror: new Mirror(readTables(db), access) };
  return lastMirror.mirror;
}

function rowsOf(compiled: StatementSyncInstance, job: Job): Rows {
  compiled.setReadBigInts(true);
  compiled.setReturnArrays(true);
  const names = compiled.columns().map(({ name }) => name);
  const collector = new RowCollector(names, job);
  for (const row of compiled.iterate() as Iterable<Value[]>) {
    const leastBytes = row.reduce((sum: number, value) => sum + lengthOf(value), 0);
    if (!collector.add(leastBytes, () => `[${row.map(cellOf).join(",")}]`)) break;
  }
  return collector.collected;
}

function lengthOf(value: Value): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}

function cellOf(value: Value): string {
  if (typeof value === "bigint") return exactNumberCell(String(value));
  if (typeof value === "number") return floatCell(value);
  return JSON.stringify(value instanceof Uint8Array ? `\\x${Buffer.from(value).toString("hex")}` : value);
}

function planOf(db: DatabaseSyncInstance, text: string, job: Job, shown: (text: string) => string): Rows {
  const steps = db.prepare(`EXPLAIN QUERY PLAN ${text}`).all() as { id: number; parent: number; detail: string }[];
  const indents = new Map<number, string>();
  const collector = new RowCollector([], job);
  for (const { id, parent, detail } of steps) {
    const indent = indents.get(parent) ?? "";
    indents.set(id, `${indent}  `);
    if (!collector.add(0, () => JSON.stringify(indent + shown(detail)))) break;
  }
  return collector.collected;
}
