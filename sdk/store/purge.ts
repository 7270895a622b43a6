import type { Database } from "./database.ts";

const BATCH = 1000;

/** What an open question still needs stays: a running or unresolved execution keeps its approval's arguments. */
const statement = {
  name: "purge",
  text: `
    with requests as (
      update onceover.approvals set request = null
      where id = any (array(
        select id from onceover.approvals a
        where request is not null and coalesce(ended_at, expires_at) < now() - $1 * interval '1 millisecond'
          and not exists (
            select from onceover.executions e where e.approval_id = a.id
              and (e.outcome = 'DISPATCHED' or (e.outcome = 'OUTCOME_UNKNOWN' and e.resolution is null and not e.repeatable))
            offset 0)
        order by coalesce(ended_at, expires_at) limit ${BATCH} for update skip locked))
      returning id
    ),
    tried as (
      update onceover.blocks set request = null
      where approval_id = any (array(select id from requests)) and request is not null
    ),
    results as (
      update onceover.executions set result = null
      where id = any (array(
        select id from onceover.executions
        where result is not null and ended_at < now() - $1 * interval '1 millisecond'
          and (undelivered_until is null or undelivered_until < now())
        order by ended_at limit ${BATCH} for update skip locked))
      returning 1
    )
    select (select count(*) from requests) = ${BATCH} or (select count(*) from results) = ${BATCH} as more`,
};

/** Drops some stored arguments and results that are older than `retention`, and says whether more may remain. */
export async function purge(database: Database, retention: number): Promise<boolean> {
  const [row] = await database.query<{ more: boolean }>(statement, [retention]);
  return row?.more === true;
}
