/** Finding allowances. A row proves nothing until `sdk/core/grounds.ts` has checked its certificate. */
import type { Database } from "./database.ts";
import { isId } from "./rows.ts";

export interface AllowanceRow {
  readonly id: string;
  readonly content_hash: string;
  /** The certificate's text. */
  readonly certificate: string | null;
  /** Sealed, in hex. */
  readonly words: string | null;
  /** Null where it was not counted. */
  readonly used: number | null;
}

export interface AllowanceRecord extends AllowanceRow {
  readonly tenant_id: string;
  readonly principal_id: string;
  readonly server: string;
  readonly tool: string;
  readonly used: number;
  readonly calls: number | null;
  readonly expires_at: Date;
  readonly revoked_at: Date | null;
  readonly revoked_by: string | null;
}

/** So many may be in force for one agent and tool. A call has to try each of them. */
export const MAX_IN_FORCE = 32;

const USED = "(select count(*)::integer from onceover.executions where allowance_id = l.id)";
const COLUMNS = `l.id, l.content_hash, encode(l.words, 'hex') as words,
  (select convert_from(body, 'utf8') from onceover.certificates where content_hash = l.content_hash) as certificate`;
export const IN_FORCE = `l.revoked_at is null and l.expires_at > statement_timestamp() and (l.calls is null or ${USED} < l.calls)`;

/** SQL for the `AllowanceRow`s in force for an agent and a tool, or null. A null tool looks nothing up. */
export function allowancesFor(tenant: string, agent: string, server: string, tool: string): string {
  return `case when ${tool}::text is not null then (select json_agg(found) from (
    select ${COLUMNS}, case when l.calls is not null then ${USED} end as used from onceover.allowances l
    where l.tenant_id = ${tenant} and ${IN_FORCE}
      and onceover.kind_of(l.principal_id, l.server, l.tool) = onceover.kind_of(${agent}, ${server}, ${tool})
    order by l.expires_at desc limit ${MAX_IN_FORCE}) found) end`;
}

export const SELECT_ALLOWANCE = `select ${COLUMNS}, l.tenant_id, l.principal_id, l.server, l.tool, l.calls, l.expires_at, l.revoked_at,
  l.revoked_by, ${USED} as used from onceover.allowances l`;

export async function readAllowance(
  database: Database,
  tenant: string,
  id: string,
): Promise<AllowanceRecord | undefined> {
  if (!isId(id)) return undefined;
  return (
    await database.query<AllowanceRecord>(`${SELECT_ALLOWANCE} where l.id = $1 and l.tenant_id = $2`, [id, tenant])
  )[0];
}
