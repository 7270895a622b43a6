import type { Database } from "./database.ts";
import type { CallColumns } from "./rows.ts";

const statement = {
  name: "read_overtaken",
  text: `
    select exists (
      select from onceover.executions
      where tenant_id = $1 and id > $2 and server = $3 and outcome <> 'NOT_DISPATCHED') as overtaken`,
};

/** Whether any of the tenant's agents has sent the server another call since that execution. Ids start with the time. */
export async function readOvertaken(database: Database, call: CallColumns, executionId: string): Promise<boolean> {
  const [row] = await database.query<{ overtaken: boolean }>(statement, [call.tenant_id, executionId, call.server]);
  return row?.overtaken === true;
}
