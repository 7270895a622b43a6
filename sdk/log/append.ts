import { equalBytes } from "../evidence/encoding.ts";
import { Frontier, HASH_BYTES } from "../evidence/merkle.ts";
import type { Keyring } from "../keys/keyring.ts";
import { nodePrimitives } from "../keys/node-primitives.ts";
import type { Query } from "../store/database.ts";
import { unindexed } from "../store/rows.ts";
import { Diverged, headOf, signTree, type Head } from "./head.ts";
import { keyEventsOf } from "./key-events.ts";
import { readSubtrees } from "./stored-tree.ts";

export const BATCH = 2000;

/** Certificates that have no place yet, in the order that they are to be given one. */
export interface QueuedCertificates {
  /** As PostgreSQL writes an array. */
  readonly seqs: string;
  readonly first_hash: string;
  /** Their leaf hashes, end to end. */
  readonly leaves: Uint8Array;
}

export function countOf({ leaves }: QueuedCertificates): number {
  return leaves.length / HASH_BYTES;
}

const waitingTenants = { name: "read_waiting_tenants", text: "select distinct tenant_id from onceover.log_queue" };

export async function readWaitingTenants(query: Query): Promise<string[]> {
  return (await query<{ tenant_id: string }>(waitingTenants)).map((row) => row.tenant_id);
}

const waiting = {
  name: "read_waiting_certificates",
  text: `
    select array_agg(seq order by seq)::text as seqs, string_agg(leaf, '' order by seq) as leaves,
      (select content_hash from onceover.certificates where seq = min(batch.seq)) as first_hash
    from (
      select q.seq, sha256('\\x00'::bytea || body) as leaf
      from (select seq from onceover.log_queue where tenant_id = $1 order by seq offset 0) q,
        lateral (select body from onceover.certificates where seq = q.seq offset 0) c
      order by q.seq limit ${BATCH}) batch
    having count(*) > 0`,
};

/** In causal order: whatever a visible certificate depends on was committed before it, with a smaller seq. */
export async function readWaiting(query: Query, tenant: string): Promise<QueuedCertificates | undefined> {
  return (await query<QueuedCertificates>(waiting, [tenant]))[0];
}

/**
 * The log's row is the lock. Of replicas that built on the same checkpoint one commits, and the others change nothing
 * and drop their signature unseen. No lock is held between statements, so a paused replica holds up nobody.
 * The leaves are hashed again: they may have been read on a primary that is lost since, and had no synchronous standby.
 */
const statement = {
  name: "append_to_log",
  text: `
    with intact as (
      select from unnest($1::bigint[]) with ordinality as e(seq, place),
        lateral (select body from onceover.certificates where seq = e.seq offset 0) c
      having string_agg(sha256('\\x00'::bytea || body), '' order by place) = $11::bytea
    ),
    advanced as (
      update onceover.logs set checkpoint = $6
      where tenant_id = $3 and epoch = $4 and checkpoint = $5 and not closed and exists (select from intact)
      returning 1
    ),
    opened as (
      insert into onceover.logs (tenant_id, epoch, checkpoint, key_events)
      select $3, $4, $6, $7 where $5::text is null and exists (select from intact)
      on conflict do nothing
      returning 1
    ),
    placed as (
      insert into onceover.log_entries (tenant_id, epoch, index, seq, hashes)
      select $3, $4, $8::bigint + place - 1, seq, substring($2::bytea from start for length)
      from unnest($1::bigint[], $9::int[], $10::int[]) with ordinality as e(seq, start, length, place)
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
 * another replica was first, or that the database no longer has them.
 */
export async function append(
  query: Query,
  keyring: Keyring,
  onto: Head | { readonly tenantId: string; readonly epoch: number },
  certificates: QueuedCertificates,
): Promise<Head | undefined> {
  const { tenantId, epoch } = onto;
  const head = "note" in onto ? onto : undefined;
  const tree = head ? await frontierOf(query, head) : new Frontier(nodePrimitives.hash);
  const firstIndex = tree.size;
  const { hashes, starts, lengths } = grow(tree, certificates.leaves);
  const keyEvents = keyEventsOf(keyring).map(({ id }) => id);
  const name = { deployment: keyring.deployment, epoch, tenantId };
  const note = signTree(keyring, name, { size: tree.size, root: tree.root() });
  const values = [certificates.seqs, hashes, tenantId, epoch, head?.note, note, keyEvents, firstIndex, starts, lengths];
  const placed = await query(statement, [...values, certificates.leaves]);
  return placed.length === 0 ? undefined : headOf(note, head?.log ?? certificates.first_hash);
}

/** Gives the nodes that the leaves complete, end to end, and two SQL arrays that say where each leaf's are. */
function grow(tree: Frontier, leaves: Uint8Array): { hashes: Buffer; starts: string; lengths: string } {
  const nodes: Uint8Array[] = [];
  const starts: number[] = [];
  const lengths: number[] = [];
  for (let at = 0; at < leaves.length; at += HASH_BYTES) {
    const completed = tree.append(leaves.subarray(at, at + HASH_BYTES));
    starts.push(nodes.length * HASH_BYTES + 1);
    lengths.push(completed.length * HASH_BYTES);
    nodes.push(...completed);
  }
  return { hashes: Buffer.concat(nodes), starts: `{${starts.join()}}`, lengths: `{${lengths.join()}}` };
}

/** Stored nodes are checked against the signed root, so that editing them cannot make the gateway sign a fork. */
async function frontierOf(query: Query, head: Head): Promise<Frontier> {
  const [subtrees] = await readSubtrees(query, head, [[0, head.size]]);
  const tree = new Frontier(nodePrimitives.hash, head.size, subtrees);
  if (!equalBytes(tree.root(), head.root)) throw new Diverged(head, "does not match its own checkpoint");
  return tree;
}
