import { Webhook } from "standardwebhooks";
import { writeJson } from "../../sdk/binding/raw-json.ts";
import type { Delivery } from "../../sdk/store/outbox.ts";
import type { WebhookSettings } from "../config/receivers.ts";
import type { Relay } from "../relay/relay.ts";
import { dataOf } from "./event-data.ts";
import { post } from "./post.ts";

/** `webhook-id` is the same on every attempt, so a receiver can tell a repeat. */
export async function sendWebhook(
  relay: Relay,
  receiver: WebhookSettings,
  delivery: Delivery,
  signal: AbortSignal,
): Promise<void> {
  const data = await dataOf(relay, delivery);
  const body = relay.secrets.redactJson(
    writeJson({ type: delivery.event, timestamp: delivery.created_at.toISOString(), data }),
  );
  const id = `msg_${delivery.id}`;
  const now = new Date(relay.authority.store.clock.now());
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(receiver.secret).sign(id, now, body),
  };
  await post(receiver.url, headers, body, signal);
}
