import type { Database } from "./database.ts";
import type { CallColumns } from "./rows.ts";

const statement = {
  name: "read_overtaken",
  text: `
    select exists (
      select from onceover.executions
      where tenant_id = $1 and id > $2 and server = $3 and outcome <> 'NOT_DISPATCHED'
        and (not repeatable or (principal_id = $4 and person_key is not distinct from $5))) as overtaken`,
};

/**
 * Whether, since that execution, its caller has sent the server another call, or anyone in the tenant one that is not
 * repeatable. Someone else's read changes nothing, and does not show that this caller has moved on. Ids start with the time.
 */
export async function readOvertaken(database: Database, call: CallColumns, executionId: string): Promise<boolean> {
  const values = [call.tenant_id, executionId, call.server, call.principal_id, call.person_key];
  const [row] = await database.query<{ overtaken: boolean }>(statement, values);
  return row?.overtaken === true;
}
