/** Empties the outbox. Each receiver is served on its own, so one that is dead holds up no other, and never a call. */
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../sdk/errors.ts";
import { claimDeliveries, EVENTS, finishDelivery, postponeDelivery, receiversDue } from "../../sdk/store/outbox.ts";
import { saveReceivers, type Delivery, type ReceiverRow } from "../../sdk/store/outbox.ts";
import type { ReceiverSettings } from "../config/receivers.ts";
import type { Relay } from "../relay/relay.ts";
import { POST_TIMEOUT, Undelivered } from "./post.ts";
import { tellSlack } from "./slack.ts";
import { sendWebhook } from "./webhook.ts";

const POLL = 250;
const SAVE_EVERY = 60_000;
const LONGEST_PAUSE = 10 * 60_000;
const GIVE_UP_AFTER = 3 * 24 * 3_600_000;

/** Resolves once the receivers are on record, so that no event of this gateway's is missed. */
export async function startNotifier(relay: Relay): Promise<{ stop(): Promise<void> }> {
  const { store } = relay.authority;
  const stopping = new AbortController();
  const serving = new Map<string, Promise<void>>();
  const rows = (): ReceiverRow[] => [...relay.settings.receivers.values()].map(rowOf);
  let saved = { settings: relay.settings, at: performance.now() };
  await saveReceivers(store.database, rows());

  async function look(): Promise<void> {
    const { settings } = relay;
    if (settings !== saved.settings || performance.now() - saved.at > SAVE_EVERY) {
      await saveReceivers(store.database, rows());
      saved = { settings, at: performance.now() };
    }
    if (settings.receivers.size === 0) return;
    for (const name of await receiversDue(store.database, rows())) {
      if (!serving.has(name))
        serving.set(
          name,
          serve(name)
            .catch(() => {})
            .finally(() => serving.delete(name)),
        );
    }
  }

  /** Until nothing is due, or the receiver fails: then there is no use in trying the rest at once. */
  async function serve(name: string): Promise<void> {
    for (let going = true; going && !stopping.signal.aborted;) {
      const receiver = relay.settings.receivers.get(name);
      if (!receiver) return;
      // A Slack message is posted and later edited, so its events go one at a time.
      const count = receiver.type === "slack" ? 1 : 16;
      const claimed = await claimDeliveries(store.database, receiver.tenant, name, count, 2.5 * POST_TIMEOUT);
      const delivered = await Promise.all(
        claimed.map((delivery) => deliver(relay, receiver, delivery, stopping.signal)),
      );
      going = delivered.includes(true);
    }
  }

  async function poll(): Promise<void> {
    // While the database is away, upkeep says so, and the outbox keeps.
    while (await sleep(POLL, true, { signal: stopping.signal }).catch(() => false)) await look().catch(() => {});
  }

  const polling = poll();
  return {
    async stop() {
      stopping.abort();
      await polling;
      await Promise.all(serving.values());
    },
  };
}

function rowOf(receiver: ReceiverSettings): ReceiverRow {
  const { tenant: tenant_id, name } = receiver;
  if (receiver.type === "slack") return { tenant_id, name, events: EVENTS, checkpoint_every: null };
  return { tenant_id, name, events: receiver.events, checkpoint_every: receiver.checkpointEvery ?? null };
}

async function deliver(
  relay: Relay,
  receiver: ReceiverSettings,
  delivery: Delivery,
  signal: AbortSignal,
): Promise<boolean> {
  const { database, clock } = relay.authority.store;
  const { id, event, attempts, created_at } = delivery;
  try {
    if (receiver.type === "slack") await tellSlack(relay, receiver, delivery, signal);
    else await sendWebhook(relay, receiver, delivery, signal);
  } catch (error) {
    const fields = { receiver: receiver.name, event, attempts, cause: messageOf(error) };
    if (clock.now() - created_at.getTime() > GIVE_UP_AFTER) {
      relay.log.error(fields, "a notification was given up after three days");
      await finishDelivery(database, id);
      return false;
    }
    if (attempts === 1 && !signal.aborted)
      relay.log.warn(fields, "a notification was not taken, and will be sent again");
    const asked = error instanceof Undelivered ? error.retryAfter : 0;
    const pause = signal.aborted ? 0 : Math.min(LONGEST_PAUSE, Math.max(asked, 500 * 2 ** Math.min(attempts, 20)));
    await postponeDelivery(database, id, pause);
    return false;
  }
  await finishDelivery(database, id);
  return true;
}
