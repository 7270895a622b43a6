import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { v7 as newId } from "uuid";
import { InFlight } from "../in-flight.ts";
import { openLoggedStore } from "../log/logged-store.ts";
import type { Log } from "../logger.ts";
import { endDeadLeases, Heartbeat } from "../store/leases.ts";
import { openDatabase, type Location } from "../store/open-database.ts";
import type { Authority, Rulebook } from "./authority.ts";
import { RefusalBudget } from "./refusal-budget.ts";
import { giveUpAbandoned, keepUp } from "./upkeep.ts";

export interface AuthorityOptions extends Location {
  readonly keyDir: string;
  readonly lease: number;
  readonly rulebook: Rulebook;
  readonly log: Log;
}

/** How long closing waits for outcomes that the database has not taken yet. */
const LAST_CHANCE = 5000;

export async function openAuthority(options: AuthorityOptions): Promise<Authority> {
  const { keyDir, lease, rulebook, log } = options;
  const { database } = await openDatabase(options, log);
  const store = await openLoggedStore(database, keyDir, log);
  try {
    const { keyring } = store.ledger;
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    let closing: Promise<void> | undefined;
    const gatewayId = newId();
    const heartbeat = new Heartbeat(database, gatewayId, lease);
    const authority: Authority = {
      store,
      keyring,
      log,
      gatewayId,
      lease,
      heartbeat,
      rulebook,
      adopted: new Map(),
      refusals: new RefusalBudget(log),
      recording: new InFlight(),
      draining: false,
      closed: stop.signal,
      close: () => (closing ??= close()),
    };

    await store.clock.synchronize();
    await endDeadLeases(database);
    await heartbeat.renew();
    await giveUpAbandoned(authority);
    const upkeep = keepUp(authority);

    async function close(): Promise<void> {
      await Promise.race([Promise.allSettled(authority.recording), sleep(LAST_CHANCE, undefined, { ref: false })]);
      stop.abort();
      await upkeep;
      await heartbeat.end().catch(() => {});
      await store.close();
    }
    return authority;
  } catch (error) {
    await store.close();
    throw error;
  }
}
