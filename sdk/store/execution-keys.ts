/** `execution_keys` has what only one execution may have, be it running or past. */

/** SQL for the id of the execution that has this value. */
export function holderOf(column: "slot" | "idempotency_key" | "approval_id" | "request_id", value: string): string {
  return `(select execution_id from onceover.execution_keys where ${column} = ${value})`;
}

/** SQL for the id of the execution that consumed the approval `a`, with its grant or without. */
export const CONSUMER = `case when a.grant_hash is null then ${holderOf("request_id", "a.id")}
  else ${holderOf("approval_id", "a.id")} end`;

/**
 * Two parts of a `with`. The executions of `source` give up their slots, and an idempotency key that they no longer have.
 * Nothing gives up an approval, a request or an attempt.
 */
export function freeSlots(source: string): string {
  const among = (condition: string) => `k.execution_id = any (array(select id from ${source} where ${condition}))`;
  const others = "num_nonnulls(approval_id, request_id, once_key, idempotency_key)";
  return `
    emptied as (delete from onceover.execution_keys k where ${among(`frees_slot and ${others} = 0`)}),
    freed as (
      update onceover.execution_keys k
      set slot = null, idempotency_key = (select idempotency_key from ${source} where id = k.execution_id)
      where ${among(`frees_slot and ${others} > 0`)}
    )`;
}

/** What `freeSlots` reads of an execution `e`, beside `frees_slot`. `start` is the row that has its grounds. */
export function keyColumns(start: "e" | "(e.start)"): string {
  return `e.id, e.idempotency_key, ${start}.approval_id, ${start}.request_id, ${start}.once_key`;
}
