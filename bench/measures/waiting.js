/** 5,000 calls that wait for a person, and what the other calls notice of them. */
import { eventually } from "../../test/support/eventually.js";
import { newOrder } from "../rig/caller.js";
import * as start from "../rig/contenders.js";
import { alternate } from "../rig/drive.js";
import { memoryOf } from "../rig/usage.js";

/** Each has as many waiting as `limits.pendingApprovals` lets it by default. */
const ASKERS = ["a", "b", "c", "d", "e"];
const EACH = 1000;
const AT_A_TIME = 100;

export async function waiting(pace) {
  const database = await start.postgres();
  const servers = { http: { url: (await start.upstream()).url } };
  const agents = Object.fromEntries(["coder", ...ASKERS].map((name) => [name, {}]));
  const { gateway, on } = await start.onceover(servers, database, { agents, hold: "10m" });
  const others = await on("http");
  const count = async (what) => (await database.sql(`select count(*)::integer from ${what}`))[0].count;
  const measure = async (warmUp) => ({
    rate: (await alternate({ others }, { ...pace, atOnce: 32, warmUp })).others.rate,
    memory: memoryOf(gateway.process.pid),
    connections: await count("pg_stat_activity where application_name = 'onceover'"),
  });

  const before = await measure(pace.warmUp);
  const askers = [];
  let [sent, ended] = [0, 0];
  for (const name of ASKERS) {
    const { caller } = await on("http", name);
    askers.push(caller);
    while (sent < askers.length * EACH) {
      for (let one = 0; one < AT_A_TIME; one++, sent++) {
        const end = () => ended++;
        caller.send("refund", newOrder()).then(end, end);
      }
      await eventually(async () => (await count("onceover.approvals where status = 'pending'")) === sent);
    }
  }
  const during = await measure(pace.seconds);
  if (ended > 0) throw new Error(`${ended} of the calls did not wait`);
  await Promise.all(askers.map((caller) => caller.close()));
  await eventually(async () =>
    /^onceover_calls_in_flight 0$/m.test(await (await fetch(`${gateway.url}/metrics`)).text()),
  );
  return { waiting: sent, before, during, after: await measure(pace.seconds) };
}
