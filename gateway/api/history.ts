import { z } from "zod";
import { overview, overviewView, RANGES } from "../../sdk/authority/overview.ts";
import { RESOLUTIONS } from "../../sdk/evidence/certificate.ts";
import { firstIdAt, timeOfId } from "../../sdk/store/id-times.ts";
import { HISTORY_STATUSES, readHistory, type HistoryRow } from "../../sdk/store/read-history.ts";
import { LAST_ID } from "../../sdk/store/rows.ts";
import type { Relay } from "../relay/relay.ts";
import { page, pageOf, pageQuery, route, type Route } from "./route.ts";
import { labelQuery, readSearch, searchLine, searchText, wordsOf } from "./search-text.ts";

export const historyQuery = {
  q: searchLine.describe(
    "Words of the agent, server, tool or reason codes, and labels as name=value; or an id, or a certificate's hash.",
  ),
  label: labelQuery.describe("One label, exactly, as in payment=4711."),
  agent: searchText,
  server: searchText,
  status: z.enum(HISTORY_STATUSES).optional(),
  until: z.iso.date().optional().describe("The last day to include, in UTC."),
  ...pageQuery,
};

const callView = z.object({
  id: z.uuid(),
  type: z.enum(["execution", "approval", "block"]).describe("An approval that was spent is listed as its execution."),
  at: z.iso.datetime(),
  principal_id: z.string(),
  server: z.string(),
  tool: z.string(),
  status: z.enum(HISTORY_STATUSES),
  resolution: z.enum(RESOLUTIONS).nullable(),
  reason_codes: z.array(z.string()),
  labels: z.record(z.string(), z.string().nullable()).describe("What its rule recorded. Null: no result has given it."),
  approval_id: z.uuid().nullable(),
  replaced_by: z.uuid().nullable(),
  allowance_id: z.uuid().nullable(),
});

export type CallView = z.infer<typeof callView>;

export function viewCall(row: HistoryRow): CallView {
  return {
    ...row,
    at: timeOfId(row.id).toISOString(),
    reason_codes: wordsOf(row.reason_codes),
    labels: row.labels ?? {},
  };
}

export function searchHistory(
  { authority }: Relay,
  tenant: string,
  { q, label, until, after = LAST_ID, limit, ...filter }: z.infer<z.ZodObject<typeof historyQuery>>,
): ReturnType<typeof readHistory> {
  const end = until === undefined ? LAST_ID : firstIdAt(Date.parse(until) + 86_400_000);
  const from = { limit, after: end < after ? end : after };
  const { words, labels } = readSearch(q);
  if (label !== undefined) labels.push(label);
  return readHistory(authority.store.database, tenant, { ...filter, words, labels }, from);
}

export const historyRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/history",
    who: "approver",
    summary: "Search the tenant's calls, newest first: sent, blocked, and asked for but not run.",
    query: z.strictObject(historyQuery),
    answers: pageOf(callView),
    handle: async ({ relay, caller, query }) => page(await searchHistory(relay, caller.tenant, query), viewCall),
  }),
  route({
    method: "GET",
    path: "/overview",
    who: "approver",
    summary: "Count the tenant's calls, blocks and decisions over time.",
    query: z.strictObject({ range: z.enum(RANGES).default("24h") }),
    answers: overviewView,
    handle: ({ relay, caller, query }) => overview(relay.authority, caller.tenant, query.range),
  }),
];
