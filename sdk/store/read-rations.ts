/** What earlier calls have used of a business key and of a budget. */
import { codeOf } from "../errors.ts";
import { StatementRefused, type Database } from "./database.ts";
import type { ExecutionRow } from "./rows.ts";
import { denialWhere, earlier, readDenial, type Standing } from "./read-standing.ts";

/** What an execution takes, as the columns that it is inserted with. */
export interface Reservation {
  readonly once_key: string | null;
  readonly once_attempt: number | null;
  readonly budget_key: string | null;
  readonly budget_amount: string | null;
  readonly budget_max: number | null;
  readonly budget_since: string | null;
}

export const RESERVATION_COLUMNS = "once_key, once_attempt, budget_key, budget_amount, budget_max, budget_since";
export const RESERVATION_TYPES = `once_key text, once_attempt integer, budget_key text, budget_amount numeric,
  budget_max numeric, budget_since timestamptz`;

/** Whether a start was rolled back because another had just taken the rest of its budget. */
export function wentOverBudget(error: unknown): boolean {
  return error instanceof StatementRefused && codeOf(error.cause) === "OB001";
}

export type Attempt = Pick<ExecutionRow, "id" | "outcome" | "resolution" | "late_outcome">;

export interface Usage extends Pick<Standing, "fence" | "denial"> {
  readonly attempts: number;
  /** The latest call with the key that was sent within its time, or that is still running. */
  readonly attempt: Attempt | null;
  /** An exact decimal. */
  readonly spent: string;
  readonly fits: boolean;
}

const statement = {
  name: "read_rations",
  text: `
    select
      (select coalesce(max(once_attempt), 0) from onceover.executions where once_key = $1) as attempts,
      (select to_json(e) from (
        select id, outcome, resolution, late_outcome from onceover.executions
        where once_key = $1 and outcome <> 'NOT_DISPATCHED' and (dispatched_at > $2 or outcome = 'DISPATCHED')
        order by once_attempt desc limit 1) e) as attempt,
      ${earlier("once_key = $1 and fenced_until > clock_timestamp() order by fenced_until desc")} as fence,
      ${denialWhere("once_key = $1", "$3")} as denial,
      trim_scale(spent)::text as spent,
      coalesce(spent + $6::numeric <= $7::numeric, true) as fits
    from onceover.budget_spent($4, $5) as spent`,
};

export async function readUsage(
  database: Database,
  principal: string,
  wanted: Omit<Reservation, "once_attempt">,
  onceSince: string | null,
): Promise<Usage> {
  const { once_key, budget_key, budget_since, budget_amount, budget_max } = wanted;
  const values = [once_key, onceSince, principal, budget_key, budget_since, budget_amount, budget_max];
  const [usage] = (await database.query<Usage>(statement, values)) as [Usage];
  return { ...usage, denial: readDenial(usage.denial) };
}
