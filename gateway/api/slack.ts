/** Where Slack sends a press of a button. Its signature is the credential, and `users` says whose vote it is. */
import { createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { close } from "../../sdk/authority/close.ts";
import { findApproval } from "../../sdk/authority/review.ts";
import { approve } from "../../sdk/authority/vote.ts";
import { Forbidden, messageOf, OnceoverError } from "../../sdk/errors.ts";
import type { SlackSettings } from "../config/receivers.ts";
import { noticeMessage } from "../notify/slack-blocks.ts";
import { callSlack, showApproval, whyLinkOnly } from "../notify/slack.ts";
import type { Relay } from "../relay/relay.ts";
import { Problem } from "./problem.ts";

const MAX_AGE = 5 * 60_000;
const MAX_BODY = 1024 * 1024;

const press = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string() }),
  actions: z.tuple([z.object({ action_id: z.enum(["approve", "deny"]), value: z.string() })]),
});

export function addSlackRoute(app: FastifyInstance, relay: Relay): void {
  app.post<{ Params: { name: string }; Body: Buffer | undefined }>("/slack/:name", {
    // Anyone can send this far, so the body is refused unread unless it is small.
    async onRequest({ headers }) {
      if (!(Number(headers["content-length"]) <= MAX_BODY)) throw unsigned();
    },
    async handler({ params, headers, body = Buffer.of() }, reply) {
      const receiver = relay.settings.receivers.get(params.name);
      if (receiver?.type !== "slack" || !isSigned(relay, receiver, headers, body)) throw unsigned();
      const pressed = readPress(body);
      if (pressed) await decide(relay, receiver, pressed);
      return reply.code(200).send();
    },
  });
}

function unsigned(): Problem {
  return new Problem(401, "unauthorized", "this request does not bear a fresh signature of Slack's");
}

function isSigned(
  { authority }: Relay,
  { signingSecret }: SlackSettings,
  headers: IncomingHttpHeaders,
  body: Buffer,
): boolean {
  const timestamp = String(headers["x-slack-request-timestamp"]);
  if (!(Math.abs(Number(timestamp) * 1000 - authority.store.clock.now()) <= MAX_AGE)) return false;
  const expected = Buffer.from(
    `v0=${createHmac("sha256", signingSecret).update(`v0:${timestamp}:`).update(body).digest("hex")}`,
  );
  const given = Buffer.from(String(headers["x-slack-signature"]));
  return given.length === expected.length && timingSafeEqual(given, expected);
}

/** Undefined for anything but Approve and Deny. Slack also reports a press of the link. */
function readPress(body: Buffer): z.infer<typeof press> | undefined {
  try {
    return press.parse(JSON.parse(new URLSearchParams(body.toString()).get("payload") ?? ""));
  } catch {
    return undefined;
  }
}

async function decide(
  relay: Relay,
  receiver: SlackSettings,
  { user, actions: [action] }: z.infer<typeof press>,
): Promise<void> {
  const { authority, settings, log } = relay;
  const [approvalId = "", intentDigest = ""] = action.value.split(" ");
  // Slack wants its answer within three seconds, so what is said back to it is not waited for.
  const afterwards = (work: Promise<unknown>): void =>
    void work.catch((error: unknown) =>
      log.warn({ receiver: receiver.name, cause: messageOf(error) }, "Slack was not updated"),
    );
  try {
    const person = Object.hasOwn(receiver.users, user.id)
      ? settings.approvers.get(receiver.users[user.id] ?? "")
      : undefined;
    if (!person) throw new Forbidden("not_an_approver", `Your Slack user, ${user.id}, is not mapped to an approver.`);
    const approver = {
      name: person.name,
      groups: person.groups,
      admin: person.admin,
      tenant: person.tenant,
      method: "slack",
    };
    if (action.action_id === "deny") {
      await close(authority, approver, "denial", approvalId);
    } else {
      const linkOnly = whyLinkOnly(relay, await findApproval(authority, { tenant: approver.tenant }, approvalId));
      if (linkOnly !== undefined) throw new Forbidden("console_required", linkOnly);
      await approve(authority, approver, { approvalId, intentDigest });
    }
    afterwards(showApproval(relay, receiver, approvalId));
  } catch (error) {
    if (!(error instanceof OnceoverError)) throw error;
    const why = error.code === "store_unavailable" ? "The database did not answer. Try again." : error.message;
    afterwards(
      callSlack(receiver, "chat.postEphemeral", { channel: receiver.channel, user: user.id, ...noticeMessage(why) }),
    );
  }
}
