/** Blocked calls, as history finds them. The certificate is the record; this is only its entry in the list. */
import type { Database } from "./database.ts";
import { bytes } from "./group-commit.ts";
import { isId, type LabelColumn } from "./rows.ts";

export interface BlockListing {
  readonly block_id: string;
  readonly server: string;
  readonly tool: string;
  readonly reason_codes: string;
  readonly request: Uint8Array | null;
  readonly labels: LabelColumn | undefined;
}

export const BLOCK_TYPES = "block_id uuid, server text, tool text, reason_codes text, request int[], labels json";

/** An agent can try without end, so arguments are kept for an approval's first few mismatches, and while its own are. */
export function listBlocks(source: string): string {
  return `
    insert into onceover.blocks
      (id, tenant_id, principal_id, server, tool, reason_codes, approval_id, content_hash, labels, request)
    select block_id, tenant_id, principal_id, server, tool, reason_codes, approval_id, id, labels,
      case when c.request is not null
        and exists (select from onceover.approvals a where a.id = c.approval_id and a.request is not null)
        and (select count(*) from onceover.blocks b where b.approval_id = c.approval_id and b.request is not null)
          + count(c.request) over (partition by approval_id order by block_id) <= 5
      then ${bytes("c.request")} end
    from ${source} c where block_id is not null`;
}

export interface BlockRow {
  readonly id: string;
  readonly principal_id: string;
  readonly server: string;
  readonly tool: string;
  readonly approval_id: string | null;
  readonly content_hash: string;
}

export async function readBlock(database: Database, tenant: string, id: string): Promise<BlockRow | undefined> {
  if (!isId(id)) return undefined;
  const text = `select id, principal_id, server, tool, approval_id, content_hash from onceover.blocks
    where id = $1 and tenant_id = $2`;
  return (await database.query<BlockRow>(text, [id, tenant]))[0];
}

export function readTried(
  database: Database,
  approvalId: string,
): Promise<{ content_hash: string; request: Buffer }[]> {
  const text = "select content_hash, request from onceover.blocks where approval_id = $1 and request is not null";
  return database.query(text, [approvalId]);
}
