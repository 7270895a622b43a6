import { equalBytes } from "../evidence/encoding.ts";
import { Frontier } from "../evidence/merkle.ts";
import type { Keyring } from "../keys/keyring.ts";
import { nodePrimitives } from "../keys/node-primitives.ts";
import type { Query } from "../store/database.ts";
import { bytes, pack } from "../store/group-commit.ts";
import { unindexed } from "../store/rows.ts";
import { Diverged, headOf, signTree, type Head } from "./head.ts";
import { keyEventsOf } from "./key-events.ts";
import { readSubtrees } from "./stored-tree.ts";

export const BATCH = 2000;

/** A certificate that has no place yet. */
export interface Waiting {
  readonly seq: string;
  readonly content_hash: string;
  readonly leaf_hash: Uint8Array;
}

const waitingTenants = { name: "read_waiting_tenants", text: "select distinct tenant_id from onceover.log_queue" };

export async function readWaitingTenants(query: Query): Promise<string[]> {
  return (await query<{ tenant_id: string }>(waitingTenants)).map((row) => row.tenant_id);
}

const waiting = {
  name: "read_waiting_certificates",
  text: `
    select q.seq, content_hash, sha256('\\x00'::bytea || body) as leaf_hash
    from (select seq from onceover.log_queue where tenant_id = $1 order by seq offset 0) q,
      lateral (select content_hash, body from onceover.certificates where seq = q.seq offset 0) c
    order by q.seq limit ${BATCH}`,
};

/** In causal order: whatever a visible certificate depends on was committed before it, with a smaller seq. */
export function readWaiting(query: Query, tenant: string): Promise<Waiting[]> {
  return query(waiting, [tenant]);
}

/**
 * The log's row is the lock. Of replicas that built on the same checkpoint one commits, and the others change nothing
 * and drop their signature unseen. No lock is held between statements, so a paused replica holds up nobody.
 */
const statement = {
  name: "append_to_log",
  text: `
    with advanced as (
      update onceover.logs set checkpoint = $6
      where tenant_id = $3 and epoch = $4 and checkpoint = $5 and not closed
      returning 1
    ),
    opened as (
      insert into onceover.logs (tenant_id, epoch, checkpoint, key_events)
      select $3, $4, $6, $7 where $5::text is null
      on conflict do nothing
      returning 1
    ),
    placed as (
      insert into onceover.log_entries (tenant_id, epoch, index, seq, hashes)
      select $3, $4, index, seq, ${bytes("hashes")}
      from json_to_recordset($1::json) as e(index bigint, seq bigint, hashes int[])
      where exists (select from advanced) or exists (select from opened)
      returning seq
    ),
    dequeued as (
      delete from onceover.log_queue
      where tenant_id = $3 and seq between (select min(seq) from placed) and (select max(seq) from placed)
        and ${unindexed("seq in (select seq from placed)")}
    )
    select from placed limit 1`,
};

/**
 * Adds certificates that were read after `onto` was. With no head it opens the log of `epoch`. Undefined means that
 * another replica was first.
 */
export async function append(
  query: Query,
  keyring: Keyring,
  onto: Head | { readonly tenantId: string; readonly epoch: number },
  certificates: readonly Waiting[],
): Promise<Head | undefined> {
  const { tenantId, epoch } = onto;
  const head = "note" in onto ? onto : undefined;
  const tree = head ? await frontierOf(query, head) : new Frontier(nodePrimitives.hash);
  const entries = certificates.map(({ seq, leaf_hash }) => ({
    index: tree.size,
    seq,
    hashes: Buffer.concat(tree.append(leaf_hash)),
  }));
  const keyEvents = keyEventsOf(keyring.keySet()).map(({ id }) => id);
  const name = { deployment: keyring.deployment, epoch, tenantId };
  const note = signTree(keyring, name, { size: tree.size, root: tree.root() });
  const placed = await query(statement, [...pack(entries), tenantId, epoch, head?.note, note, keyEvents]);
  return placed.length === 0 ? undefined : headOf(note, head?.log ?? (certificates[0] as Waiting).content_hash);
}

/** Stored nodes are held against the signed root, so that editing them cannot make the gateway sign a fork. */
async function frontierOf(query: Query, head: Head): Promise<Frontier> {
  const [subtrees] = await readSubtrees(query, head, [[0, head.size]]);
  const tree = new Frontier(nodePrimitives.hash, head.size, subtrees);
  if (!equalBytes(tree.root(), head.root)) throw new Diverged(head, "does not match its own checkpoint");
  return tree;
}
