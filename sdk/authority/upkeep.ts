import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../errors.ts";
import { purgeAllowances } from "../store/allowances.ts";
import { expireApprovals } from "../store/close-approval.ts";
import { LullVacuum } from "../store/embedded/vacuum.ts";
import { ABANDONED_AT_ONCE, readAbandoned } from "../store/leases.ts";
import { purge } from "../store/purge.ts";
import type { Authority } from "./authority.ts";
import { giveUp } from "./outcome.ts";
import { Sweep } from "./sweep.ts";

const TICK = 500;
const PURGE_EVERY = 60_000;

/** Records OUTCOME_UNKNOWN for each execution that is overdue or whose gateway is dead, as a `Sweep`'s pass. */
export async function giveUpAbandoned(authority: Authority, since = "-infinity"): Promise<boolean> {
  const { store, gatewayId, heartbeat } = authority;
  const abandoned = await readAbandoned(store.database, gatewayId, heartbeat.isSteady(store.clock.now()), since);
  await Promise.all(abandoned.map((execution) => giveUp(authority, execution)));
  return abandoned.length < ABANDONED_AT_ONCE;
}

/** The chores that time brings. Every replica does them all; each is safe to race. Resolves once the authority closes. */
export async function keepUp(authority: Authority): Promise<void> {
  const { store, lease, log } = authority;
  let failing = false;

  async function repeat(interval: () => number, chore: () => Promise<void>): Promise<void> {
    while (await sleep(interval(), true, { ref: false, signal: authority.closed }).catch(() => false)) {
      try {
        await chore();
        if (failing) log.info({}, "the database answers again");
        failing = false;
      } catch (error) {
        if (!failing) log.warn({ cause: messageOf(error) }, "the database is unavailable; calls are blocked");
        failing = true;
      }
    }
  }

  const shortestRetention = () => Math.min(authority.rulebook.retention, authority.rulebook.policy.shortestRetention);
  const expired = new Sweep(store.clock, (since) => expireApprovals(store.database, since));
  const abandoned = new Sweep(store.clock, (since) => giveUpAbandoned(authority, since));
  const vacuum = store.database.endpoint.exclusive ? new LullVacuum(store.database) : undefined;
  let backlog = false;
  await Promise.all([
    repeat(
      () => (failing ? Math.min(TICK, lease / 4) : lease / 4),
      () => authority.heartbeat.renew(),
    ),
    repeat(
      () => TICK,
      async () => {
        await store.clock.synchronize();
        await expired.run();
        await abandoned.run();
      },
    ),
    repeat(
      () => (backlog ? 0 : Math.min(PURGE_EVERY, Math.max(TICK, shortestRetention() / 2))),
      async () => {
        backlog = false;
        await purgeAllowances(store.database, authority.rulebook.retention);
        const purged = await purge(store.database, authority.rulebook.retention);
        backlog = purged.more;
        await vacuum?.look(purged.any);
      },
    ),
  ]);
}
