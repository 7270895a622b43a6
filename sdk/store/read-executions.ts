import { NotFound } from "../errors.ts";
import type { Database, Query } from "./database.ts";
import { EXECUTION_COLUMNS, inScope, isId, type ExecutionRow, type Scope } from "./rows.ts";
import { unlessLarge, withSlices } from "./slices.ts";

export interface ExecutionRecord extends ExecutionRow {
  readonly interim: Buffer | null;
  readonly result: Buffer | null;
  /** The content hashes of its certificates, oldest first. */
  readonly certificates: readonly string[];
}

export const CERTIFICATES = `array(
  select content_hash from onceover.certificates c where c.execution_id = executions.id order by seq + 0) as certificates`;

const one = {
  name: "read_execution",
  text: `
    select ${EXECUTION_COLUMNS}, interim, ${CERTIFICATES}, ${unlessLarge("result")}
    from onceover.executions where id = $1`,
};

/** With no regard to whose it is: check the scope before showing it to anyone. */
export async function readExecution(
  database: Database,
  id: string,
  { durably = false } = {},
): Promise<ExecutionRecord | undefined> {
  const read = (query: Query) => query<ExecutionRecord>(one, [id]);
  const [row] = isId(id) ? await (durably ? database.readDurably(read) : read(database.query)) : [];
  return row && withSlices(database, "result", row);
}

/** To anyone outside the scope, an execution does not exist. Without a scope, the caller is the host program. */
export async function findExecution(
  { database }: { readonly database: Database },
  scope: Scope | undefined,
  id: string,
): Promise<ExecutionRecord> {
  const execution = await readExecution(database, id);
  if (execution && (scope === undefined || inScope(execution, scope))) return execution;
  throw new NotFound("execution_not_found", "there is no execution with that id");
}
