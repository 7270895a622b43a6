import { z } from "zod";
import { countWaiting } from "../store/read-inbox.ts";
import { readOverview } from "../store/read-overview.ts";
import type { Authority } from "./authority.ts";

const HOUR = 3_600_000;

export const RANGES = ["1h", "24h", "7d", "30d"] as const;
export type Range = (typeof RANGES)[number];

const PERIODS: Record<Range, readonly [count: number, length: number]> = {
  "1h": [30, HOUR / 30],
  "24h": [24, HOUR],
  "7d": [28, 6 * HOUR],
  "30d": [30, 24 * HOUR],
};

const figures = z.object({
  sent: z.int().describe("Calls that were allowed, by a rule or under an approval."),
  blocked: z.int().describe("Calls that were refused. One that was left waiting is not among them."),
  asked: z.int().describe("Requests for approval."),
  granted: z.int(),
  denied: z.int(),
  decision_median_ms: z.number().nullable().describe("From a request to its grant or denial."),
});

export const overviewView = z.object({
  pending: z.int(),
  unresolved: z.int(),
  total: figures,
  reasons: z.array(z.object({ code: z.string(), count: z.int() })).describe("Of the blocks, commonest first."),
  period_ms: z.int(),
  periods: z.array(figures.extend({ start: z.iso.datetime() })).describe("Oldest first. The last is under way."),
});

export type OverviewView = z.infer<typeof overviewView>;

export async function overview({ store }: Authority, tenant: string, range: Range): Promise<OverviewView> {
  const [count, length] = PERIODS[range];
  const first = (Math.floor(store.clock.now() / length) + 1 - count) * length;
  const edges = Array.from({ length: count + 1 }, (_, index) => first + index * length);
  const { periods, whole, reasons } = await readOverview(store.database, tenant, edges);
  return {
    ...(await countWaiting(store.database, tenant)),
    total: whole,
    reasons: [...reasons],
    period_ms: length,
    periods: periods.map((period, index) => ({ start: new Date(first + index * length).toISOString(), ...period })),
  };
}
