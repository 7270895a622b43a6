/** From the moment that an approval is sent to one replica, until the call that waits on another reaches the upstream. */
import { setTimeout as sleep } from "node:timers/promises";
import { onCleanup } from "../../test/support/cleanup.js";
import { Caller, newOrder } from "../rig/caller.js";
import * as start from "../rig/contenders.js";
import { drive, median, percentile } from "../rig/drive.js";

/** Long enough for a call to have been looked at, and to be asleep. */
const FALL_ASLEEP_MS = 8;

export async function wake({ rounds, seconds, warmUp }) {
  const upstream = await start.upstream();
  const { gateway, on } = await start.onceover({ http: { url: upstream.url } }, await start.postgres());
  const other = await gateway.replica();
  const approver = new Caller(other.url, other.token("dana"));
  onCleanup(() => approver.close());
  const { caller } = await on("http");

  async function wakeOne() {
    const args = { ...newOrder(), clock: true };
    const { id, digests } = await caller.api("/approvals", { server: "http", tool: "refund", arguments: args });
    const waiting = caller.call(args, "refund");
    await sleep(FALL_ASLEEP_MS);
    // The upstream reads the same clock, which all processes of a machine share.
    const sent = Number(process.hrtime.bigint()) / 1e6;
    await approver.api(`/approvals/${id}/approve`, { intent_digest: digests.intent });
    return (await waiting).at - sent;
  }

  await drive(warmUp, 32, () => caller.call());
  await drive(warmUp, 32, wakeOne);
  const [woken, allowed] = [[], []];
  for (let round = 0; round < rounds; round++) {
    await drive(seconds, 1, async () => woken.push(await wakeOne()));
    allowed.push(...(await drive(seconds / 2, 1, () => caller.call())).times);
  }
  caller.reconcile();
  const spread = (times) => ({ calls: times.length, median: median(times), p99: percentile(times, 0.99) });
  return { woken: spread(woken), allowed: spread(allowed) };
}
