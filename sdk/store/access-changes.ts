/** Each tenant's `access` certificates, numbered from 1. */
import type { Database } from "./database.ts";
import { INSERT_CERTIFICATE, type CertificateColumns } from "./rows.ts";

export interface AccessKey {
  readonly holder: string;
  readonly name: string;
}

export interface AccessRow extends AccessKey {
  readonly tenant_id: string;
  readonly number: number;
  readonly content_hash: string;
  /** Null only if someone has deleted the certificate. */
  readonly body: Buffer | null;
}

const COLUMNS = "a.tenant_id, a.number, a.holder, a.name, a.content_hash, c.body";

/** The newest row of each holder, in every tenant. `in_open_log` is false for one from before the last restore. */
export function readLatestAccess(database: Database): Promise<(AccessRow & { in_open_log: boolean })[]> {
  const text = `
    select ${COLUMNS}, not exists (
      select from onceover.logs l join onceover.log_entries e using (tenant_id, epoch)
      where l.tenant_id = a.tenant_id and l.epoch > 1 and e.index = 0 and e.seq > c.seq) as in_open_log
    from (
      select distinct on (tenant_id, holder, name) * from onceover.access_changes
      order by tenant_id, holder, name, number desc) a
    left join onceover.certificates c on c.content_hash = a.content_hash`;
  return database.readDurably((query) => query(text));
}

/** In every tenant, each row of an approver but their first, oldest first. */
export function readLaterApproverChanges(database: Database): Promise<AccessRow[]> {
  return database.query(`
    select ${COLUMNS} from (
      select *, row_number() over (partition by tenant_id, name order by number) as nth
      from onceover.access_changes where holder = 'approver') a
    left join onceover.certificates c on c.content_hash = a.content_hash where a.nth > 1 order by a.number`);
}

/** The first number is the lock. Of replicas that went on from the same row one commits, and the others get false. */
export async function insertAccessChanges(
  database: Database,
  tenant: string,
  lastNumber: number,
  changes: readonly (AccessKey & CertificateColumns)[],
): Promise<boolean> {
  const rows = changes.map(({ holder, name, content_hash, body }, at) => ({
    number: lastNumber + 1 + at,
    holder,
    name,
    content_hash,
    body: Buffer.from(body).toString("hex"),
  }));
  const stored = await database.query(
    `with given as (
      select * from json_to_recordset($3::json) as g(number integer, holder text, name text, content_hash text, body text)
    ),
    locked as (
      insert into onceover.access_changes select $1::text, number, holder, name, content_hash from given where number = $2
      on conflict do nothing returning 1
    ),
    listed as (
      insert into onceover.access_changes select $1::text, number, holder, name, content_hash from given, locked where number > $2
    )
    ${INSERT_CERTIFICATE} select content_hash, $1::text, null, 'trust_change', null, null, decode(body, 'hex')
    from given, locked order by number returning 1`,
    [tenant, lastNumber + 1, JSON.stringify(rows)],
  );
  return stored.length > 0;
}

/** Newest first, from the one before number `after`. */
export function readAccessChanges(
  database: Database,
  tenant: string,
  { name, after, limit }: { name?: string | undefined; after?: number | undefined; limit: number },
): Promise<AccessRow[]> {
  return database.query(
    `select ${COLUMNS} from onceover.access_changes a left join onceover.certificates c on c.content_hash = a.content_hash
    where a.tenant_id = $1 and ($2::text is null or a.name = $2) and ($3::integer is null or a.number < $3)
    order by a.number desc limit $4`,
    [tenant, name, after, limit],
  );
}
