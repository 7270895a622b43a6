/** What a call costs the database, and what a slow commit costs the calls. */
import * as start from "../rig/contenders.js";
import { alternate, drive } from "../rig/drive.js";
import { askApproveExecute } from "./throughput.js";

/** Only a transaction that writes takes an id, so the ids count the commits. */
const COUNTERS = `
  select pg_snapshot_xmax(pg_current_snapshot())::text::float8 as commits,
    (pg_current_wal_lsn() - '0/0')::float8 as "walBytes",
    sum(pg_total_relation_size(oid))::float8 as "storedBytes"
  from pg_class where relnamespace = 'onceover'::regnamespace and relkind = 'r'`;

async function costOf(database, { caller, work = () => caller.call(), settle }, seconds, atOnce) {
  const [before] = await database.sql(COUNTERS);
  const { times } = await drive(seconds, atOnce, work);
  caller.reconcile();
  await settle();
  const [after] = await database.sql(COUNTERS);
  return Object.fromEntries(Object.keys(after).map((name) => [name, (after[name] - before[name]) / times.length]));
}

export async function database(pace) {
  const upstream = await start.upstream();
  const servers = { http: { url: upstream.url } };
  const local = await start.postgres();
  // PostgreSQL then sleeps for 2 ms before each flush of its log, as it would wait for a network disk.
  const remote = await start.postgres({ commit_delay: 2000, commit_siblings: 0 });
  const gateway = await start.onceover(servers, local);
  const both = { local: await gateway.on("http"), slow: await (await start.onceover(servers, remote)).on("http") };

  const slowDisk = {};
  for (const atOnce of [32, 256, 1])
    slowDisk[atOnce] = await alternate(both, { ...pace, atOnce, rounds: 3, warmUp: atOnce === 32 ? pace.warmUp : 0 });
  const approved = { ...both.local, work: askApproveExecute(both.local, gateway.approver, "http") };
  const cost = {
    allowed: await costOf(local, both.local, pace.seconds * 2, 32),
    alone: await costOf(local, both.local, pace.seconds, 1),
    approved: await costOf(local, approved, pace.seconds * 2, 32),
  };
  return { slowDisk, cost };
}
