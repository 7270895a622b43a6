import type { Database } from "./database.ts";
import {
  EXECUTION_COLUMNS,
  IN_SCOPE,
  isId,
  LAST_ID,
  scopeValues,
  type ExecutionRow,
  type Page,
  type Scope,
} from "./rows.ts";

export interface ExecutionRecord extends ExecutionRow {
  readonly interim: Buffer | null;
  readonly result: Buffer | null;
  /** The content hashes of its certificates, oldest first. */
  readonly certificates: readonly string[];
}

const CERTIFICATES = `array(
  select content_hash from onceover.certificates c where c.execution_id = executions.id order by seq + 0) as certificates`;

const one = {
  name: "read_execution",
  text: `select ${EXECUTION_COLUMNS}, interim, result, ${CERTIFICATES} from onceover.executions where id = $1`,
};

/** With no regard to whose it is: check the scope before showing it to anyone. */
export async function readExecution(database: Database, id: string): Promise<ExecutionRecord | undefined> {
  return isId(id) ? (await database.query<ExecutionRecord>(one, [id]))[0] : undefined;
}

export interface ExecutionFilter {
  readonly outcome?: ExecutionRow["outcome"] | undefined;
  /** Only unknown outcomes that fence their call until somebody resolves them. */
  readonly unresolved?: boolean | undefined;
}

/** Without `interim` and `result`. */
export async function listExecutions(
  database: Database,
  scope: Scope,
  filter: ExecutionFilter,
  page: Page,
): Promise<{ rows: ExecutionRecord[]; more: boolean }> {
  const rows = await database.query<ExecutionRecord>(
    `select ${EXECUTION_COLUMNS}, null as interim, null as result, ${CERTIFICATES} from onceover.executions
    where ${IN_SCOPE} and id < $4
      and ($6::text is null or outcome = $6) and (not $7 or (outcome = 'OUTCOME_UNKNOWN' and resolution is null and not repeatable))
    order by id desc limit $5`,
    [...scopeValues(scope), page.after ?? LAST_ID, page.limit + 1, filter.outcome, filter.unresolved === true],
  );
  return { rows: rows.slice(0, page.limit), more: rows.length > page.limit };
}
