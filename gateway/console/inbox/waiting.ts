/** The waiting calls, as one person's inbox lists them. */
import type { Approver } from "../../../sdk/core/kernel.ts";
import { subjectOf } from "../../../sdk/json/subject.ts";
import { termsAfter } from "../../../sdk/policy/reach.ts";
import type { Terms } from "../../../sdk/policy/verdict.ts";
import type { InboxRow } from "../../../sdk/queries/inbox.ts";
import type { Tally } from "../../../sdk/queries/tally.ts";
import type { ReviewRoom } from "../../api/room.ts";
import type { Settings } from "../../config/settings.ts";
import { awaitsMe, standingOf, termsOf, type Standing } from "./standing.ts";

/** What can be known only by decrypting a request. */
interface Summary {
  readonly subject: string;
  readonly terms: Terms | undefined;
}

export interface WaitingCall extends InboxRow, Pick<Summary, "subject" | "terms"> {
  readonly standing: Standing;
  /** Only once someone has voted. */
  readonly tally: Tally | undefined;
}

/** A rule may look at the time or the disk, so its answer is not kept for long. A large request's is kept for longer. */
const KEPT = { milliseconds: 30_000, perByte: 0.1, atMost: 120_000 };
/** How much is read from the database at once. */
const BYTES_AT_ONCE = 4_000_000;
const LOOKED_AT_ONCE = 50;

/** An open inbox is drawn every second. A reload of the config starts this anew. */
const summaries = new WeakMap<Settings, Map<string, Summary>>();

const forget = (known: Map<string, Summary>, id: string) => known.delete(id);

async function summarize(room: ReviewRoom, tenant: string, rows: readonly InboxRow[]): Promise<Map<string, Summary>> {
  const known = summaries.get(room.settings) ?? new Map<string, Summary>();
  summaries.set(room.settings, known);
  const found = new Map<string, Summary>();

  async function readOne({ id, bytes }: InboxRow): Promise<void> {
    const approval = await room.queries.readApproval({ tenant }, id);
    const json = approval && room.queries.shownRequest(approval)?.arguments_json;
    const summary = {
      subject: json === undefined ? "" : subjectOf(json),
      terms: approval && termsOf(room, approval),
    };
    known.set(id, summary);
    found.set(id, summary);
    // By a timer, or a part of the arguments would stay in memory, past their retention, until the inbox is next opened.
    setTimeout(forget, Math.min(KEPT.milliseconds + bytes * KEPT.perByte, KEPT.atMost), known, id).unref();
  }

  let [reading, bytes] = [[] as Promise<void>[], 0];
  for (const row of rows) {
    const summary = known.get(row.id);
    if (summary) found.set(row.id, summary);
    else reading.push(readOne(row));
    if (summary || (bytes += row.bytes) < BYTES_AT_ONCE) continue;
    await Promise.all(reading);
    [reading, bytes] = [[], 0];
  }
  await Promise.all(reading);
  return found;
}

/** Empty for a call that this person may not read, or filtering by it would tell them what it is. */
function subjectFor(room: ReviewRoom, approver: Approver, row: InboxRow, summary: Summary | undefined): string {
  const terms = summary?.terms && termsAfter(summary.terms, row.waited_ms);
  const mayDecide = terms !== undefined && standingOf(approver, terms, undefined) !== "others";
  return mayDecide || room.queries.readsAll(approver) ? (summary?.subject ?? "") : "";
}

/** The rows that have every word in their agent, server and tool, rule or subject. */
export async function matching(room: ReviewRoom, approver: Approver, rows: InboxRow[], words: readonly string[]) {
  const wanted = words.map((word) => word.toLowerCase());
  const hasAll = ({ principal_id, server, tool, rule }: InboxRow, subject = "") => {
    const text = `${principal_id} ${server}/${tool} ${rule} ${subject}`.toLowerCase();
    return wanted.every((word) => text.includes(word));
  };
  const doubtful = rows.filter((row) => !hasAll(row));
  const found = await summarize(room, approver.tenant, doubtful);
  return rows.filter((row) => hasAll(row, subjectFor(room, approver, row, found.get(row.id))));
}

export async function describe(
  room: ReviewRoom,
  approver: Approver,
  rows: readonly InboxRow[],
): Promise<WaitingCall[]> {
  const { tenant } = approver;
  const found = await summarize(room, tenant, rows);
  return Promise.all(
    rows.map(async (row) => {
      const summary = found.get(row.id);
      const terms = summary?.terms && termsAfter(summary.terms, row.waited_ms);
      const voted = row.has_votes ? await room.queries.readApproval({ tenant }, row.id) : undefined;
      const tally = voted && (await room.queries.tallyVotes(voted));
      const subject = subjectFor(room, approver, row, summary);
      return { ...row, subject, terms, tally, standing: standingOf(approver, terms, tally) };
    }),
  );
}

/** The oldest call that this person may decide. With `after`, it starts behind that call, and comes round. */
export async function nextFor(room: ReviewRoom, approver: Approver, after = ""): Promise<WaitingCall | undefined> {
  const rows = await room.queries.readInbox(approver.tenant, { order: "oldest" });
  const queue = [...rows.filter(({ id }) => id > after), ...rows.filter(({ id }) => id < after)];
  for (let from = 0; from < queue.length; from += LOOKED_AT_ONCE) {
    const calls = await describe(room, approver, queue.slice(from, from + LOOKED_AT_ONCE));
    const next = calls.find(({ standing }) => awaitsMe(standing));
    if (next) return next;
  }
  return undefined;
}
