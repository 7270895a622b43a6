/** A tenant's figures, for each of a row of periods. A request counts in the period in which it was made. */
import type { Database } from "./database.ts";
import { firstIdAt } from "./id-times.ts";

export interface Figures {
  readonly sent: number;
  readonly blocked: number;
  readonly asked: number;
  readonly granted: number;
  readonly denied: number;
  /** From a request to its grant or denial. Null where nothing was decided. */
  readonly decision_median_ms: number | null;
}

const WITHIN = "tenant_id = $1 and id >= p.low and id < p.high";

const DECISIONS = `
  select count(*)::integer as asked, count(grant_hash)::integer as granted,
    count(*) filter (where status = 'denied')::integer as denied,
    round(percentile_cont(0.5) within group (order by date_part('epoch', decided_at - created_at)) * 1000)
      as decision_median_ms
  from onceover.approvals where ${WITHIN}`;

export interface OverviewRows {
  readonly periods: readonly Figures[];
  readonly whole: Figures;
  readonly reasons: readonly { readonly code: string; readonly count: number }[];
}

/** `edges` are the times between the periods, with the start of the first and the end of the last. */
export async function readOverview(
  database: Database,
  tenant: string,
  edges: readonly number[],
): Promise<OverviewRows> {
  const ids = edges.map(firstIdAt);
  const periods = await database.query<Figures>(
    `select (select count(*)::integer from onceover.executions where ${WITHIN}) as sent,
      (select count(*)::integer from onceover.blocks where ${WITHIN}) as blocked, decisions.*
    from unnest($2::uuid[], $3::uuid[]) as p(low, high), lateral (${DECISIONS}) decisions order by p.low`,
    [tenant, ids.slice(0, -1), ids.slice(1)],
  );
  const [all] = (await database.query<Figures & Pick<OverviewRows, "reasons">>(
    `select decisions.*, (
      select coalesce(json_agg(r order by r.count desc, r.code), '[]') from (
        select code, sum(calls)::integer as count
        from (select reason_codes, count(*) as calls from onceover.blocks where ${WITHIN} group by 1) sets,
          unnest(string_to_array(reason_codes, ' ')) code
        group by code) r) as reasons
    from (select $2::uuid as low, $3::uuid as high) p, lateral (${DECISIONS}) decisions`,
    [tenant, ids[0], ids.at(-1)],
  )) as [Figures & Pick<OverviewRows, "reasons">];
  const { reasons, ...decisions } = all;
  const sum = (name: "sent" | "blocked"): number => periods.reduce((total, period) => total + period[name], 0);
  return { periods, whole: { ...decisions, sent: sum("sent"), blocked: sum("blocked") }, reasons };
}
