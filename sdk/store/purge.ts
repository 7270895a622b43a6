import type { Database } from "./database.ts";
import { CONSUMER } from "./execution-keys.ts";
import { firstBy, unindexed } from "./rows.ts";

const BATCH = 1000;

/** Callers who share an execution read its result just after it ends, however short the retention. */
const HANDOVER = "interval '2 seconds'";

/** The ids of some rows whose time is up: by the gateway's retention, and by that of their own rule. */
function overdue(table: string, holds: string, ended: string, unneeded: string): string {
  const some = (kept: string, since: string, limit: string) => `array(
    select id from onceover.${table} a where ${holds} is not null and ${kept} and ${since} < ${limit} and ${unneeded}
    ${firstBy(since, BATCH)} for update skip locked)`;
  return `${some("retention is null", ended, "now() - $1 * interval '1 millisecond'")}
    || ${some("retention is not null", `timezone('UTC', ${ended}) + retention`, "timezone('UTC', now())")}`;
}

/** An execution keeps its approval's arguments while it runs, is unresolved, or has a result to be resumed for. */
const NO_EXECUTION_NEEDS_IT = `not exists (
  select from onceover.executions e where e.id = ${CONSUMER}
    and (e.outcome = 'DISPATCHED' or e.undelivered_until > now()
      or (e.outcome = 'OUTCOME_UNKNOWN' and e.resolution is null and not e.repeatable))
  offset 0)`;

const IS_SETTLED = `not exists (
  select from onceover.executions e where e.id = a.id
    and (e.outcome = 'DISPATCHED' or (e.outcome = 'OUTCOME_UNKNOWN' and e.resolution is null and not e.repeatable))
  offset 0)`;

const NOBODY_WAITS = `ended_at < now() - ${HANDOVER} and (undelivered_until is null or undelivered_until < now())`;

const statement = {
  name: "purge",
  text: `
    with requests as (
      update onceover.approvals set request = null
      where id = any (${overdue("approvals", "request", "coalesce(ended_at, expires_at)", NO_EXECUTION_NEEDS_IT)})
      returning id
    ),
    tried as (
      update onceover.blocks set request = null
      where approval_id = any (array(select id from requests)) and request is not null
    ),
    kept as (
      delete from onceover.kept_calls where id = any (${overdue("kept_calls", "body", "kept_at", IS_SETTLED)})
      returning 1
    ),
    results as (
      update onceover.past_executions set result = null
      where id = any (${overdue("past_executions", "result", "ended_at", NOBODY_WAITS)})
      returning 1
    ),
    unknowns as (
      update onceover.past_executions set confirmation = null, read_back = null
      where id = any (array(
        select id from onceover.past_executions
        where resolution is not null and coalesce(confirmation, read_back) is not null
          and ended_at + coalesce(retention, $1 * interval '1 millisecond') < now()
        ${firstBy("ended_at", BATCH)} for update skip locked))
    )
    select greatest((select count(*) from requests), (select count(*) from kept), (select count(*) from results))::integer
      as count`,
};

/**
 * An erased call's keys are unkeyed hashes of its digests, so they go too, but only once they hold no repeat back. For a
 * day after its end, a late answer can still fence it, and approvers are warned of an identical call.
 */
const erasedKeys = {
  name: "purge_erased_keys",
  text: `
    with requests as (
      update onceover.approvals set call_key = '', intent_key = id::text where id = any (array(
        select id from onceover.approvals
        where erasure is not null and call_key <> '' and ${unindexed("coalesce(denied_until, now()) <= now()")}
        for update skip locked))
    ),
    executions as (
      update onceover.past_executions
      set call_key = '', intent_key = id::text, lookup_of = case when lookup_of is not null then 'erased' end
      where id = any (array(
        select id from onceover.past_executions
        where erasure is not null and call_key <> ''
          and ${unindexed("greatest(ended_at + interval '1 day', fenced_until, undelivered_until) < now()")}
        for update skip locked))
      returning id
    )
    update onceover.execution_keys set slot = null where execution_id = any (array(select id from executions))`,
};

export async function purgeErasedKeys(database: Database): Promise<void> {
  await database.query(erasedKeys);
}

/**
 * Drops some stored arguments and results that are older than their rule's retention, or else than `retention`, and
 * says whether there were any, and whether more may remain.
 */
export async function purge(database: Database, retention: number): Promise<{ any: boolean; more: boolean }> {
  const [{ count }] = (await database.query<{ count: number }>(statement, [retention])) as [{ count: number }];
  return { any: count > 0, more: count >= BATCH };
}
