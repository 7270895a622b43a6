import { BLOCK_TYPES, listBlocks, type BlockListing } from "./blocks.ts";
import type { Database } from "./database.ts";
import { bytes } from "./group-commit.ts";
import { INSERT_CERTIFICATE, type Scope } from "./rows.ts";

/** A certificate that goes with no change of state, such as a BLOCK. `id` is its content hash. */
export interface LoneCertificate extends Partial<BlockListing> {
  readonly id: string;
  readonly tenant_id: string;
  readonly principal_id: string | null;
  readonly kind: string;
  readonly approval_id: string | null;
  readonly body: Uint8Array;
}

export const insertCertificate = {
  name: "insert_certificate",
  text: `
    with given as (
      select * from json_to_recordset($1::json) as c(
        id text, tenant_id text, principal_id text, kind text, approval_id uuid, body int[], ${BLOCK_TYPES})
    ),
    listed as (${listBlocks("given")})
    ${INSERT_CERTIFICATE}
    select id, tenant_id, principal_id, kind, approval_id, null, ${bytes("body")} from given
    returning content_hash as id`,
};

const read = {
  name: "read_certificate",
  text: `
    select body from onceover.certificates
    where content_hash = $1 and tenant_id = $2 and ($3::text is null or principal_id = $3)`,
};

/** The certificate's RFC 8785 text. */
export async function readCertificate(database: Database, scope: Scope, hash: string): Promise<string | undefined> {
  if (!/^sha256:[0-9a-f]{64}$/.test(hash)) return undefined;
  const [row] = await database.query<{ body: Buffer }>(read, [hash, scope.tenant, scope.principal]);
  return row?.body.toString();
}
