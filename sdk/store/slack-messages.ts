/** Which Slack message shows an approval, so that any replica can bring it up to date. */
import type { Database } from "./database.ts";

export interface SlackMessage {
  readonly channel: string;
  readonly ts: string;
}

export async function readSlackMessage(
  database: Database,
  approvalId: string,
  receiver: string,
): Promise<SlackMessage | undefined> {
  const text = "select channel, ts from onceover.slack_messages where approval_id = $1 and receiver = $2";
  return (await database.query<SlackMessage>(text, [approvalId, receiver]))[0];
}

export async function saveSlackMessage(
  database: Database,
  approvalId: string,
  receiver: string,
  message: SlackMessage,
): Promise<void> {
  await database.query(
    "insert into onceover.slack_messages (approval_id, receiver, channel, ts) values ($1, $2, $3, $4) on conflict do nothing",
    [approvalId, receiver, message.channel, message.ts],
  );
}
