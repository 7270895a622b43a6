/** Whether an ended execution's result is still owed to the next identical call. */
import type { Database } from "./database.ts";
import { freeSlots, holderOf, keyColumns } from "./execution-keys.ts";
import { unindexed } from "./rows.ts";

/** How long an undelivered result waits, and how long a call that turned out to have run stays fenced. */
export const GRACE = "interval '10 minutes'";

/** It goes by the slot, which a race with `markUndelivered` can leave behind with no `undelivered_until`. */
const delivered = {
  name: "mark_delivered",
  text: `
    with delivered as (
      update onceover.past_executions e set undelivered_until = null
      where id = $1 and ${unindexed("outcome in ('SUCCEEDED', 'FAILED')")} and e.id = ${holderOf("slot", "e.call_key")}
      returning ${keyColumns("e")}, true as frees_slot
    ),
    ${freeSlots("delivered")}
    select`,
};

export async function markDelivered(database: Database, id: string): Promise<void> {
  await database.query(delivered, [id]);
}

const undelivered = { name: "mark_undelivered", text: `select onceover.mark_undelivered($1, ${GRACE})` };

/** For a caller who left while the outcome was being committed. */
export async function markUndelivered(database: Database, id: string): Promise<void> {
  await database.query(undelivered, [id]);
}
