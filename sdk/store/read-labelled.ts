/** The certificates of the calls with one label, and where the log has them. */
import { BLINDED_PREFIX } from "../evidence/label.ts";
import type { StoredCertificate } from "./certificates.ts";
import type { Database } from "./database.ts";
import { holderOf } from "./execution-keys.ts";

export interface LoggedCertificate extends StoredCertificate {
  readonly epoch: number;
  readonly index: number;
}

export interface LabelledCall {
  readonly approval_id: string | null;
  readonly execution_id: string | null;
}

/** Whether any call of the tenant has a private label of this name. */
export async function hasPrivateLabel(database: Database, tenant: string, name: string): Promise<boolean> {
  const text = "select from onceover.labels where tenant_id = $1 and label between $2 and $2 || 'g' limit 1";
  return (await database.query(text, [tenant, `${name}=${BLINDED_PREFIX}`])).length > 0;
}

/** An approval that was spent is found as its execution. A request on which nobody has voted has nothing to show. */
export function readLabelledCalls(
  database: Database,
  tenant: string,
  label: string,
  limit: number,
): Promise<(LabelledCall & { readonly erased: boolean })[]> {
  return database.query(
    `select distinct coalesce(e.approval_id, a.id) as approval_id, coalesce(e.id, spent.execution_id) as execution_id,
      coalesce(e.erasure, a.erasure) is not null as erased
    from onceover.labels l
      left join onceover.executions e on e.id = l.id
      left join onceover.approvals a on a.id = l.id
        and exists (select from onceover.certificates c where c.approval_id = a.id and c.kind = 'mcp_approval')
      left join onceover.execution_keys spent on spent.approval_id = a.id
    where l.tenant_id = $1 and l.label = $2 and (e.id is not null or a.id is not null)
    limit $3`,
    [tenant, label, limit],
  );
}

/** The call with this id, as its latest edit, and then the requests whose place that took. */
export function readCallById(database: Database, tenant: string, id: string): Promise<LabelledCall[]> {
  return database.query(
    `with recursive edits as (
      select id, replaced_by, 0 as step from onceover.approvals
      where tenant_id = $1 and id = coalesce((select approval_id from onceover.executions where id = $2), $2)
      union all select a.id, a.replaced_by, step + 1 from edits join onceover.approvals a on a.id = edits.replaced_by
      where step < 100
    ),
    latest as (select id from edits order by step desc limit 1)
    select approval_id, execution_id from (
      select 0 as place, null::uuid as approval_id, id as execution_id from onceover.executions
      where tenant_id = $1 and approval_id is null and id = any (array[$2, ${holderOf("request_id", "(select id from latest)")}])
      union all select 1, id, ${holderOf("approval_id", "latest.id")} from latest
        where ${holderOf("request_id", "latest.id")} is null
      union all select 2, id, null from onceover.approvals where replaced_by = (select id from latest)) calls
    order by place`,
    [tenant, id],
  );
}

/** Only the salts of the calls themselves: an extract is passed on, and results and conditions are not its subject. */
const PLACED = `select c.body, case when c.kind in ('mcp_approval', 'mcp_execution') then c.salts end as salts,
    e.epoch, e.index::float8
  from onceover.certificates c join onceover.log_entries e on e.seq = c.seq where c.tenant_id = $1`;

/** All but their BLOCKs, which an agent can add without end. */
export function readCertificatesOf(
  database: Database,
  tenant: string,
  calls: readonly LabelledCall[],
): Promise<LoggedCertificate[]> {
  return database.query(
    `${PLACED} and ((c.approval_id = any ($2) and c.kind = 'mcp_approval') or c.execution_id = any ($3))`,
    [tenant, calls.flatMap((call) => call.approval_id ?? []), calls.flatMap((call) => call.execution_id ?? [])],
  );
}

/** The newest BLOCKs that name this approval. They go without their salts, since they may be of other calls. */
export async function readBlocksUnder(
  database: Database,
  tenant: string,
  approvalId: string,
): Promise<LoggedCertificate[]> {
  const text = `${PLACED} and c.approval_id = $2 and c.kind = 'mcp_execution' and c.execution_id is null
    order by c.seq + 0 desc limit 200`;
  return (await database.query<LoggedCertificate>(text, [tenant, approvalId])).map((row) => ({ ...row, salts: null }));
}

/** Those with these hashes, and the enrolments of these passkeys. */
export function readCited(
  database: Database,
  tenant: string,
  hashes: readonly string[],
  credentialIds: readonly string[],
): Promise<LoggedCertificate[]> {
  const enrolments = "select enrolment_hash from onceover.passkeys where tenant_id = $1 and credential_id = any ($3)";
  const text = `${PLACED} and c.content_hash = any (($2::text[] || array(${enrolments})) collate "C")`;
  return database.query(text, [tenant, hashes, credentialIds]);
}
