/** A large call or result is read in slices. The driver would decode it whole, in one turn of the event loop. */
import pLimit from "p-limit";
import { allocateAnySize } from "../worker/mapped-memory.ts";
import { jobsEnded } from "../worker/thread.ts";
import type { Database } from "./database.ts";

const SLICE = 1024 * 1024;
/** A slice comes in rows of this size. For one long row the driver would take buffers of eight times its size. */
const PIECE = 16 * 1024;
/** So many leading bytes name the secret and hold the nonce, and so tell one encryption from any other. */
export const HEAD_BYTES = 15;
const TABLES = { request: "approvals", result: "executions", body: "kept_calls" };
type Column = keyof typeof TABLES;

/** One of each at a time, since many at once would each hold several copies. */
const inTurn = { request: pLimit(1), result: pLimit(1), body: pLimit(1) };

/** SQL for the column if it is small, and else for its size. Give the row to `withSlices`. */
export function unlessLarge(column: Column, value: string = column): string {
  return `case when length(${value}) <= ${SLICE} then ${value} end as ${column},
    case when length(${value}) > ${SLICE} then length(${value}) end as large_size`;
}

/** Fills in the column, if `unlessLarge` left it out. It stays null if it is purged meanwhile. */
export async function withSlices<Row extends { readonly id: string; readonly large_size?: number | null }>(
  database: Database,
  column: Column,
  row: Row,
): Promise<Row> {
  if (!row.large_size) return row;
  return inTurn[column](async () => {
    // Results go on to the worker thread, and must not pile up in front of it.
    if (column === "result") await jobsEnded();
    const whole = await readInSlices(database, TABLES[column], column, "id", row.id);
    return whole ? { ...row, [column]: whole } : row;
  });
}

/** Sealed bytes, from the row whose `key` is `value`. It starts over if they are encrypted anew meanwhile. */
export async function readInSlices(
  database: Database,
  table: string,
  column: string,
  key: string,
  value: string,
): Promise<Buffer | undefined> {
  const text = `
    with part as materialized (
      select substring(${column} from $2::int for ${SLICE}) as slice, length(${column}) as size,
        substring(${column} for ${HEAD_BYTES}) as head from onceover.${table} where ${key} = $1 and ${column} is not null)
    select at, substring(slice from at + 1 for ${PIECE}) as piece, size, head
    from part, generate_series(0, length(slice), ${PIECE}) at`;
  let whole: Buffer | undefined;
  for (let start = 0; start < (whole?.length ?? 1); start += SLICE) {
    const rows = await database.query<{ at: number; piece: Buffer; size: number; head: Buffer }>(text, [
      value,
      start + 1,
    ]);
    const [found] = rows;
    if (!found) return undefined;
    if (whole?.subarray(0, HEAD_BYTES).equals(found.head) === false)
      return readInSlices(database, table, column, key, value);
    whole ??= allocateAnySize(found.size);
    for (const { at, piece } of rows) whole.set(piece, start + at);
  }
  return whole;
}
