import { NotFound } from "../errors.ts";
import type { Database } from "./database.ts";
import { CONSUMER } from "./execution-keys.ts";
import { APPROVAL_COLUMNS, inScope, isId, type ApprovalRow, type Scope } from "./rows.ts";
import { unlessLarge, withSlices } from "./slices.ts";

export interface VoteRow {
  readonly approver: string;
  /** In hex. */
  readonly note: string | null;
  readonly certificate_hash: string;
  /** The vote's certificate, as text. */
  readonly certificate: string | null;
  readonly created_at: string;
}

export interface ApprovalRecord extends ApprovalRow {
  readonly votes: readonly VoteRow[];
  readonly execution_id: string | null;
  /** The request that took its place, when its execution was found not to have run. */
  readonly renewed_as: string | null;
}

/** Give each row to `withSlices`. */
export const SELECT_APPROVAL = `
  select ${APPROVAL_COLUMNS}, ${unlessLarge("request", "a.request")},
    ${CONSUMER} as execution_id,
    case when a.grant_hash is null then (select renewed_as from onceover.past_executions where request_id = a.id)
      else (select renewed_as from onceover.past_executions where approval_id = a.id) end as renewed_as,
    (select coalesce(json_agg(v order by v.created_at), '[]') from (
      select approver, encode(note, 'hex') as note, certificate_hash, created_at,
        (select convert_from(body, 'utf8') from onceover.certificates
          where content_hash = certificate_hash collate "C") as certificate
      from onceover.votes where approval_id = a.id) v) as votes`;

const byId = {
  name: "read_approvals",
  text: `${SELECT_APPROVAL} from rows from (json_to_recordset($1::json) as (id uuid)) with ordinality as wanted
    left join lateral (select * from onceover.approvals where id = wanted.id offset 0) a on true
    order by wanted.ordinality`,
};

export async function readApproval(database: Database, scope: Scope, id: string): Promise<ApprovalRecord | undefined> {
  const row = isId(id) ? await database.readInGroup<ApprovalRecord | { id: null }>(byId, { id }) : undefined;
  return row && row.id !== null && inScope(row, scope) ? withSlices(database, "request", row) : undefined;
}

/** To anyone outside the scope, an approval does not exist. */
export async function findApproval(
  { database }: { readonly database: Database },
  scope: Scope,
  id: string,
): Promise<ApprovalRecord> {
  const approval = await readApproval(database, scope, id);
  if (!approval) throw new NotFound("approval_not_found", "there is no approval with that id");
  return approval;
}
