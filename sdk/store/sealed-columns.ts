/** The columns that hold encrypted bytes for longer than a sign-in, and the statements that encrypt them anew. */
import type { Database } from "./database.ts";
import { HEAD_BYTES } from "./slices.ts";

export interface SealedColumn {
  readonly table: string;
  readonly column: string;
  /** SQL that names a row, and a value below all of its values. */
  readonly key: string;
  readonly first: string;
}

const byId = (table: string, ...columns: string[]): SealedColumn[] =>
  columns.map((column) => ({ table, column, key: "id", first: "00000000-0000-0000-0000-000000000000" }));
const bodyBy = (table: string, key: string): SealedColumn => ({
  table,
  column: "body",
  key: `(${key})::text`,
  first: "",
});

/** Credentials come first. */
export const SEALED_COLUMNS: readonly SealedColumn[] = [
  bodyBy("upstream_tokens", "tenant_id, name"),
  bodyBy("user_accounts", "tenant_id, server, person"),
  bodyBy("pins", "tenant_id, server"),
  ...byId("client_connections", "terms"),
  ...byId("allowances", "words"),
  ...byId("approvals", "request"),
  ...byId("kept_calls", "body"),
  ...byId("blocks", "request"),
  // In this order, so that a row which is filed during a pass is still met.
  ...byId("running_executions", "result", "interim", "session_id", "labelling", "confirmation"),
  ...byId("past_executions", "result", "session_id", "labelling", "confirmation", "read_back"),
];

/** The next rows after a key, each with the start of its bytes. */
export function readHeads(
  database: Database,
  { table, column, key }: SealedColumn,
  after: string,
): Promise<{ key: string; head: Buffer | null }[]> {
  const text = `select ${key} as key, substring(${column} for ${HEAD_BYTES}) as head from onceover.${table}
    where ${key} > $1 order by 1 limit 1000`;
  return database.readDurably((query) => query(text, [after]));
}

/** Does nothing if `before` has been purged, erased or replaced since it was read. */
export async function replaceSealed(
  database: Database,
  { table, column, key }: SealedColumn,
  row: string,
  before: Uint8Array,
  after: Uint8Array,
): Promise<void> {
  const text = `update onceover.${table} set ${column} = $3 where ${key} = $1 and substring(${column} for ${HEAD_BYTES}) = $2`;
  await database.query(text, [row, before.subarray(0, HEAD_BYTES), after]);
}

export async function isAllUnder(database: Database, secret: number): Promise<boolean> {
  return (await database.query("select from onceover.deployment where encrypted_with >= $1", [secret])).length > 0;
}

export async function noteAllUnder(database: Database, secret: number): Promise<void> {
  await database.query("update onceover.deployment set encrypted_with = $1 where encrypted_with < $1", [secret]);
}
