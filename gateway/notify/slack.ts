/** Keeps one Slack message for each approval true to its state, and posts alerts. */
import { findApproval } from "../../sdk/authority/review.ts";
import { viewApproval } from "../../sdk/authority/views.ts";
import { RawJson, writeJson, type Writable } from "../../sdk/binding/raw-json.ts";
import type { Delivery, EventType } from "../../sdk/store/outbox.ts";
import type { ApprovalRecord } from "../../sdk/store/read-approvals.ts";
import { readSlackMessage, saveSlackMessage } from "../../sdk/store/slack-messages.ts";
import type { SlackSettings } from "../config/receivers.ts";
import type { Relay } from "../relay/relay.ts";
import { concealed, holdsSecret } from "./conceal.ts";
import { dataOf } from "./event-data.ts";
import { consoleLink } from "./links.ts";
import { post, Undelivered } from "./post.ts";
import { alertMessage, approvalMessage, shownWhole } from "./slack-blocks.ts";

const ALERTS: Partial<Record<EventType, string>> = {
  "execution.outcome_unknown": "A call may or may not have run",
  "execution.contradicted": "A late answer contradicts a resolution",
  "server.changed": "A server has changed, and needs review",
};

export async function tellSlack(
  relay: Relay,
  receiver: SlackSettings,
  delivery: Delivery,
  signal: AbortSignal,
): Promise<void> {
  const headline = ALERTS[delivery.event];
  if (headline === undefined) return showApproval(relay, receiver, delivery.subject, signal);
  const {
    principal_id: Agent,
    server: Server,
    tool: Tool,
    session_id: Session,
    url,
  } = concealed(relay, await dataOf(relay, delivery));
  const message = alertMessage(headline, { Agent, Server, Tool, Session }, url as string);
  await callSlack(receiver, "chat.postMessage", { channel: receiver.channel, ...message }, signal);
}

/** Shows the approval as it is now, whichever event led here, so that events may come late, twice or out of order. */
export async function showApproval(
  relay: Relay,
  receiver: SlackSettings,
  id: string,
  signal?: AbortSignal,
): Promise<void> {
  const { authority } = relay;
  const { database } = authority.store;
  const scope = { tenant: receiver.tenant };
  const posted = await readSlackMessage(database, id, receiver.name);
  const approval = await findApproval(authority, scope, id);
  const url = consoleLink(relay.settings, `calls/${id}`);
  const message = approvalMessage(
    concealed(relay, viewApproval(authority, approval)),
    url,
    whyLinkOnly(relay, approval),
  );
  if (posted) {
    await callSlack(receiver, "chat.update", { ...posted, ...message }, signal);
  } else if (approval.status === "pending") {
    const params = { channel: receiver.channel, ...message, unfurl_links: false, unfurl_media: false };
    const answer = await callSlack(receiver, "chat.postMessage", params, signal);
    const [channel = receiver.channel, ts = ""] = [answer.get("channel")?.asString(), answer.get("ts")?.asString()];
    await saveSlackMessage(database, id, receiver.name, { channel, ts });
    // Another replica may have handled its decision while there was no message to edit.
    if ((await findApproval(authority, scope, id)).version !== approval.version)
      await showApproval(relay, receiver, id, signal);
  }
}

/** Why this call cannot be approved from Slack, if it cannot. */
export function whyLinkOnly(relay: Relay, approval: ApprovalRecord): string | undefined {
  const view = viewApproval(relay.authority, approval);
  if (holdsSecret(relay, view))
    return "This call holds a secret, so it is not shown here. Read and approve it in the console.";
  if (view.require_passkey) return "This call needs a passkey. Approve it in the console.";
  const whole = shownWhole(view);
  return whole === undefined
    ? "This call is too long to show here whole. Read and approve it in the console."
    : undefined;
}

export async function callSlack(
  receiver: SlackSettings,
  method: string,
  params: Writable,
  signal?: AbortSignal,
): Promise<RawJson> {
  const url = `${receiver.apiUrl.replace(/\/+$/, "")}/${method}`;
  const answer = RawJson.parse(
    await post(url, { authorization: `Bearer ${receiver.botToken}` }, writeJson(params), signal),
  );
  const error = answer.get("error")?.asString();
  // Someone has deleted the message, so there is nothing left to keep up to date.
  if (answer.get("ok")?.isTrue || error === "message_not_found") return answer;
  throw new Undelivered(`Slack answered ${error?.slice(0, 100) ?? "with no error"}`);
}
