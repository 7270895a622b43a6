/** Which receivers there are, and which of them hear of a request. */
import { remembered } from "../../sdk/remembered.ts";
import type { Reach } from "../../sdk/policy/reach.ts";
import type { ApprovalRow } from "../../sdk/store/rows.ts";
import type { ReceiverSettings } from "../config/receivers.ts";
import type { Settings } from "../config/settings.ts";
import { localDesktop } from "./desktop.ts";
import type { Delivery, EventType } from "./outbox.ts";
import type { NotifyRoom } from "./room.ts";

const ASKING: readonly EventType[] = ["approval.requested", "approval.reminder", "approval.escalated"];

/** Those of the config, and the desktop of a gateway that one person runs for themselves. */
export const receiversOf = remembered((settings: Settings): Settings["receivers"] => {
  const desktop = localDesktop(settings);
  return desktop ? new Map([[desktop.name, desktop], ...settings.receivers]) : settings.receivers;
});

export async function isFor(
  room: NotifyRoom,
  receiver: ReceiverSettings,
  { event, subject }: Delivery,
): Promise<boolean> {
  if (!event.startsWith("approval.") || room.settings.policy.reach.size === 0) return true;
  const approval = await room.queries.findApproval({ tenant: receiver.tenant }, subject);
  if (hearsOf(room, receiver, event, approval)) return true;
  // Whoever heard of the escalation also hears how it ended.
  const isAdded =
    room.settings.policy.reach.get(ruleOf(room, approval))?.escalate?.notify?.includes(receiver.name) === true;
  return isAdded && !ASKING.includes(event) && room.outbox.wasEscalated(subject);
}

/** A request that waits is under the rule in force, which may not be the one that opened it, or have that name. */
export function ruleOf({ settings, queries }: NotifyRoom, approval: ApprovalRow): string {
  if (approval.status !== "pending" && settings.policy.reach.has(approval.rule)) return approval.rule;
  return queries.shownRuling(approval)?.verdict.rule ?? approval.rule;
}

export function hearsOf(
  room: NotifyRoom,
  receiver: ReceiverSettings,
  event: EventType,
  approval: ApprovalRow,
): boolean {
  const isPending = approval.status === "pending";
  if (!isPending && (event === "approval.reminder" || event === "approval.escalated")) return false;
  const { notify, escalate }: Reach = room.settings.policy.reach.get(ruleOf(room, approval)) ?? {};
  if (event === "approval.escalated") {
    if (!escalate || approval.waited_ms < escalate.after) return false;
    if (escalate.notify?.includes(receiver.name)) return true;
  }
  return notify?.includes(receiver.name) ?? hearsByDefault(room.settings, receiver);
}

/** One that rules name only to escalate to is kept for that, unless its tenant would be left with none. */
function hearsByDefault({ policy, receivers }: Settings, { name, tenant }: ReceiverSettings): boolean {
  const rules = [...policy.reach.values()];
  const isKept = (named: string): boolean =>
    rules.some(({ escalate }) => escalate?.notify?.includes(named)) &&
    !rules.some(({ notify }) => notify?.includes(named));
  return !isKept(name) || [...receivers.values()].every((other) => other.tenant !== tenant || isKept(other.name));
}
