import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../errors.ts";
import { expireApprovals } from "../store/close-approval.ts";
import { readAbandoned, renewLease } from "../store/leases.ts";
import { purge } from "../store/purge.ts";
import type { Authority } from "./authority.ts";
import { giveUp } from "./outcome.ts";

const TICK = 500;
const PURGE_EVERY = 60_000;

/** Records OUTCOME_UNKNOWN for each execution that is overdue or whose gateway is dead. */
export async function giveUpAbandoned(authority: Authority): Promise<void> {
  const abandoned = await readAbandoned(authority.store.database, authority.gatewayId);
  await Promise.all(abandoned.map((execution) => giveUp(authority, execution)));
}

/** The chores that time brings. Every replica does them all; each is safe to race. Resolves once the authority closes. */
export async function keepUp(authority: Authority): Promise<void> {
  const { store, lease, log } = authority;
  let failedAt = -Infinity;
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
        failedAt = performance.now();
      }
    }
  }

  let backlog = false;
  await Promise.all([
    repeat(
      () => (failing ? Math.min(TICK, lease / 4) : lease / 4),
      () => renewLease(store.database, authority.gatewayId, lease),
    ),
    repeat(
      () => TICK,
      async () => {
        await store.clock.synchronize();
        await expireApprovals(store.database);
        // No gateway could renew its lease during an outage, so the others get time to before they are judged.
        if (performance.now() - failedAt > lease / 2) await giveUpAbandoned(authority);
      },
    ),
    repeat(
      () => (backlog ? 0 : Math.min(PURGE_EVERY, Math.max(TICK, authority.rulebook.retention / 2))),
      async () => {
        backlog = false;
        backlog = await purge(store.database, authority.rulebook.retention);
      },
    ),
  ]);
}
