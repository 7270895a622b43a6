import type { Database } from "./database.ts";
import { INSERT_CERTIFICATE, type CertificateColumns } from "./rows.ts";

export interface PasskeyRow {
  readonly credential_id: string;
  readonly enrolment_hash: string;
  /** The two certificates, as text. */
  readonly enrolment: string;
  readonly removal: string | null;
}

/** In a canonical body these quotes cannot be part of any string, so searching the bytes is exact. */
const read = {
  name: "read_passkeys",
  text: `
    select p.credential_id, p.enrolment_hash, convert_from(c.body, 'utf8') as enrolment,
      (select convert_from(r.body, 'utf8') from onceover.certificates r
        where r.tenant_id = $1 and r.kind = 'trust_change' and position('"type":"passkey_removed"'::bytea in r.body) > 0
          and position(convert_to('"credential_id":"' || p.credential_id || '"', 'utf8') in r.body) > 0
        limit 1) as removal
    from onceover.passkeys p join onceover.certificates c on c.content_hash = p.enrolment_hash collate "C"
    where p.tenant_id = $1 and ($2::text is null or p.approver = $2)
    order by c.seq`,
};

export function readPasskeys(database: Database, tenant: string, approver?: string): Promise<PasskeyRow[]> {
  return database.readDurably((query) => query<PasskeyRow>(read, [tenant, approver]));
}

interface PasskeyChange extends CertificateColumns {
  readonly tenant_id: string;
  readonly credential_id: string;
}

const CERTIFY = `${INSERT_CERTIFICATE} select $3, $1, null, 'trust_change', null, null, $4 from changed returning 1`;

/** False if the code or the credential has been used before, or the passkey that vouches has just been removed. */
export async function insertPasskey(
  database: Database,
  row: PasskeyChange & { approver: string; code_hash: string | null; voucher: string | null },
): Promise<boolean> {
  const rows = await database.query(
    `with changed as (
      insert into onceover.passkeys (tenant_id, credential_id, enrolment_hash, approver, code_hash)
      select $1::text, $2::text, $3::text, $5::text, $6::text
      where $7::text is null or exists (
        select from onceover.passkeys where tenant_id = $1 and credential_id = $7 and not removed for share)
      on conflict do nothing returning 1
    ) ${CERTIFY}`,
    [row.tenant_id, row.credential_id, row.content_hash, row.body, row.approver, row.code_hash, row.voucher],
  );
  return rows.length > 0;
}

/** The row's own flag is no guard here: set by hand, it must not keep a removal from being certified. */
export async function markPasskeyRemoved(database: Database, row: PasskeyChange): Promise<void> {
  await database.query(
    `with changed as (
      update onceover.passkeys set removed = true where tenant_id = $1 and credential_id = $2 returning 1
    ) ${CERTIFY}`,
    [row.tenant_id, row.credential_id, row.content_hash, row.body],
  );
}
