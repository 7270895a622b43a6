import type { Database } from "./database.ts";
import { APPROVAL_COLUMNS, APPROVAL_STATUS, IN_SCOPE, inScope, isId, LAST_ID, scopeValues, storedAs } from "./rows.ts";
import type { ApprovalRow, ApprovalStatus, Page, Scope } from "./rows.ts";
import { sharedRead } from "./shared-read.ts";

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

function ofExecution(column: string): string {
  return `case when a.allowance_id is null then (select ${column} from onceover.executions where approval_id = a.id)
    else (select ${column} from onceover.executions where request_id = a.id) end`;
}

const SELECT = `
  select ${APPROVAL_COLUMNS}, a.request,
    ${ofExecution("id")} as execution_id, ${ofExecution("renewed_as")} as renewed_as,
    (select coalesce(json_agg(v order by v.created_at), '[]') from (
      select approver, encode(note, 'hex') as note, certificate_hash, created_at,
        (select convert_from(body, 'utf8') from onceover.certificates
          where content_hash = certificate_hash collate "C") as certificate
      from onceover.votes where approval_id = a.id) v) as votes`;

const some = {
  name: "read_approvals",
  text: `${SELECT} from json_to_recordset($1::json) as wanted(id uuid),
    lateral (select * from onceover.approvals where id = wanted.id offset 0) a`,
};

const readById = sharedRead(async (database, ids: string[]) => {
  const rows = await database.query<ApprovalRecord>(some, [JSON.stringify([...new Set(ids)].map((id) => ({ id })))]);
  return ids.map((id) => rows.find((row) => row.id === id));
});

export async function readApproval(database: Database, scope: Scope, id: string): Promise<ApprovalRecord | undefined> {
  const row = isId(id) ? await readById(database, id) : undefined;
  return row && inScope(row, scope) ? row : undefined;
}

/** A page stops growing at this many bytes of arguments, but always has its first item. */
const PAGE_BYTES = 32 * 1024 * 1024;

/** `more` says whether the list goes on after this page. */
export async function listApprovals(
  database: Database,
  scope: Scope,
  status: ApprovalStatus | undefined,
  page: Page,
): Promise<{ rows: ApprovalRecord[]; more: boolean }> {
  const filter = status === undefined ? "$6::text is null" : `${storedAs(status, "$6")} and ${APPROVAL_STATUS} = $6`;
  const rows = await database.query<ApprovalRecord & { found: number }>(
    `${SELECT}, a.found from (
      select *, count(*) over ()::integer as found, row_number() over (order by id desc) as place,
        sum(coalesce(length(request), 0)) over (order by id desc) as bytes
      from (
        select * from onceover.approvals a
        where ${IN_SCOPE} and a.id < $4 and ${filter}
        order by a.id desc limit $5::integer + 1) candidates
    ) a
    where a.place = 1 or (a.place <= $5::integer and a.bytes <= ${PAGE_BYTES})
    order by a.id desc`,
    [...scopeValues(scope), page.after ?? LAST_ID, page.limit, status],
  );
  return { rows, more: (rows[0]?.found ?? 0) > rows.length };
}
