/** Full load for a long time. The past that it leaves behind is then raced against an empty database. */
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../test/support/eventually.js";
import * as start from "../rig/contenders.js";
import { alternate, driveUntil } from "../rig/drive.js";
import { memoryOf } from "../rig/usage.js";

/** Seconds since the oldest certificate with no place in the log was signed. */
const LAG = `
  select coalesce((
    select extract(epoch from clock_timestamp() - (convert_from(body, 'utf8')::json #>> '{content,issued_at}')::timestamptz)
    from onceover.certificates
    where seq = (select seq from onceover.log_queue where tenant_id = 'default' order by seq limit 1)), 0)::float8 as lag`;
const LOOK_EVERY = 200;
const SAMPLES = 60;

/** Restarts it with a cache that holds its indexes, and fills that as time would. */
async function giveRoom({ sql, restart }) {
  await sql("alter system set shared_buffers = '2GB'");
  await restart();
  await sql("create extension pg_prewarm");
  await sql("select pg_prewarm(oid) from pg_class where relnamespace = 'onceover'::regnamespace and relkind = 'i'");
}

export async function soak(pace) {
  const servers = { http: { url: (await start.upstream()).url } };
  const database = await start.postgres();
  const { gateway, on } = await start.onceover(servers, database);
  const old = await on("http");
  let calls = 0;
  let over = false;

  async function watch() {
    const samples = [];
    const started = performance.now();
    for (let [at, counted] = [0, 0]; samples.length < SAMPLES;) {
      let lag = 0;
      const seconds = () => (performance.now() - started) / 1000;
      while (seconds() < ((samples.length + 1) * pace.soakSeconds) / SAMPLES) {
        await sleep(LOOK_EVERY);
        lag = Math.max(lag, (await database.sql(LAG))[0].lag);
      }
      const rate = (calls - counted) / (seconds() - at);
      [at, counted] = [seconds(), calls];
      samples.push({ at, rate, lag, memory: memoryOf(gateway.process.pid) });
    }
    return samples;
  }

  const load = driveUntil(
    () => over && calls >= pace.pastCalls,
    32,
    () => old.caller.call().then(() => calls++),
  );
  const [samples] = await Promise.all([watch().finally(() => (over = true)), load]);
  old.caller.reconcile();
  await old.settle();

  const fresh = await (await start.onceover(servers, await start.postgres())).on("http");
  // The difference sought is small beside the noise of one round.
  const race = () => alternate({ fresh, old }, { ...pace, rounds: pace.rounds * 3, atOnce: 32 });
  const raced = await race();
  await giveRoom(database);
  await eventually(() => old.caller.call(), { timeout: 60_000 });
  return { samples, past: calls, ...raced, roomy: await race() };
}
