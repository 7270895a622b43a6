/** When a caller joins another's execution, its idempotency key is tied to that execution, and cannot run again. */
import type { Database } from "./database.ts";
import { unindexed } from "./rows.ts";

/** SQL for the id of the execution that a key has joined. One that is known not to have run frees the key. */
export function joinedBy(key: string): string {
  return `(select j.execution_id from onceover.joined_keys j
    where j.idempotency_key = ${key} collate "C" and not exists (
      select from onceover.past_executions
      where id = j.execution_id and ${unindexed("outcome in ('NOT_DISPATCHED', 'REFUSED') or resolution = 'not_executed'")}
      offset 0))`;
}

/** A failover may have lost the execution since it was read. */
const statement = {
  name: "join_key",
  text: `
    insert into onceover.joined_keys as known (idempotency_key, execution_id)
    select $1::text, id from onceover.executions where id = $2
    on conflict (idempotency_key) do update set execution_id = excluded.execution_id
      where ${joinedBy("known.idempotency_key")} is null`,
};

export async function joinKey(database: Database, key: string, executionId: string): Promise<void> {
  await database.query(statement, [key, executionId]);
}
