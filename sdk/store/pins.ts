import type { Database, Query } from "./database.ts";
import { APPROVAL_COLUMNS, INSERT_CERTIFICATE, type ApprovalRow, type CertificateColumns } from "./rows.ts";

export interface PinKey {
  readonly tenant: string;
  readonly server: string;
}

const versions = { name: "pin_versions", text: "select tenant_id as tenant, server, version from onceover.pins" };

export function readPinVersions(database: Database): Promise<(PinKey & { readonly version: number })[]> {
  return database.query(versions);
}

const read = {
  name: "read_pin",
  text: `
    select version, case when version <> $3 then body end as body
    from onceover.pins where tenant_id = $1 and server = $2`,
};

/**
 * The body is left out if the version is the `known` one. A row that is not there is version 0. A later read of a
 * lower version counts as tampering, so a failover must not cause one.
 */
export async function readPin(
  database: Database,
  { tenant, server }: PinKey,
  known: number,
): Promise<{ version: number; body: Buffer | null }> {
  const [row] = await database.readDurably(
    (query) => query<{ version: number; body: Buffer | null }>(read, [tenant, server, known]),
    ([found]) => found !== undefined && found.version !== known,
  );
  return row ?? { version: 0, body: null };
}

export interface PinRow extends PinKey {
  /** The version that this one was made from. */
  readonly replaces: number;
  readonly version: number;
  readonly body: Uint8Array;
  readonly allWithheld: boolean;
  readonly withheldTools: readonly string[];
}

const write = {
  name: "write_pin",
  text: `
    with written as (
      insert into onceover.pins as p (tenant_id, server, version, body, all_withheld, withheld_tools)
      values ($1, $2, $4, $5, $6, $7)
      on conflict (tenant_id, server) do update
        set version = $4, body = $5, all_withheld = $6, withheld_tools = $7 where p.version = $3
      returning tenant_id
    ),
    certified as (
      ${INSERT_CERTIFICATE}
      select $8, tenant_id, null, 'trust_change', null, null, $9 from written where $8::text is not null
    )
    select from written`,
};

const lockOpen = {
  name: "lock_approvals_of_tools",
  text: `
    select ${APPROVAL_COLUMNS}, null as request from onceover.approvals a
    where tenant_id = $1 and a.status in ('pending', 'approved') and expires_at > clock_timestamp()
      and server = $2 and ($3::text[] is null or tool = any ($3))
    order by id for update`,
};

/** False if another writer was first. */
export async function writePinRow(
  query: Query,
  row: PinRow,
  certificate: CertificateColumns | undefined,
): Promise<boolean> {
  const { tenant, server, replaces, version, body, allWithheld, withheldTools } = row;
  const values = [tenant, server, replaces, version, body, allWithheld, withheldTools];
  return (await query(write, [...values, certificate?.content_hash, certificate?.body])).length > 0;
}

export function lockOpenApprovals(
  query: Query,
  { tenant, server }: PinKey,
  tools: readonly string[] | "all",
): Promise<ApprovalRow[]> {
  return query(lockOpen, [tenant, server, tools === "all" ? null : tools]);
}
