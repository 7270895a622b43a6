/** What the log gives out: checkpoints, bundles and proofs. */
import { Conflict, NotFound } from "../errors.ts";
import { originOf, type Checkpoint } from "../evidence/checkpoint.ts";
import { toBase64 } from "../evidence/encoding.ts";
import type { InclusionProof } from "../evidence/inclusion.ts";
import { consistencySpans, inclusionSpans } from "../evidence/merkle.ts";
import { nodePrimitives } from "../keys/node-primitives.ts";
import { unindexed } from "../store/rows.ts";
import { checkLog, grewFrom } from "./check-log.ts";
import { signTree, type Head } from "./head.ts";
import type { Ledger } from "./ledger.ts";
import { readLog, readProof } from "./stored-tree.ts";

export interface Published extends Checkpoint {
  readonly note: string;
}

/** Signed afresh, so that a log which has not grown since a revocation does not go out under the revoked key. */
function publish({ keyring }: Ledger, checkpoint: Checkpoint): Published {
  keyring.refresh();
  return { ...checkpoint, note: signTree(keyring, checkpoint, checkpoint) };
}

async function headOfEpoch(ledger: Ledger, tenant: string, open: Head | undefined, epoch: number): Promise<Head> {
  if (epoch === open?.epoch) return open;
  const row = await readLog(ledger.database.query, tenant, epoch);
  if (!row) throw new NotFound("log_not_found", `this database holds no log of epoch ${epoch}`);
  return checkLog(ledger.database.query, ledger.keyring, row, undefined);
}

/** Covers every certificate committed before this call. With an `epoch`, it is of that log and not the open one. */
export async function currentCheckpoint(ledger: Ledger, tenantId: string, epoch?: number): Promise<Published> {
  const open = await ledger.catchUp(tenantId);
  if (open || (epoch ?? 1) !== 1) {
    return publish(ledger, await headOfEpoch(ledger, tenantId, open, epoch ?? open?.epoch ?? 1));
  }
  const name = { deployment: ledger.keyring.deployment, epoch: 1, tenantId };
  return publish(ledger, { ...name, origin: originOf(name), size: 0, root: nodePrimitives.hash("") });
}

const PAGE = 500;
const page = {
  name: "read_log_page",
  text: `
    select index, (select body from onceover.certificates c where c.seq = e.seq) from onceover.log_entries e
    where tenant_id = $1 and epoch = $2 and index >= $3 and index < $4
    order by index`,
};

/** The bundle for a checkpoint, a page at a time. No connection is held while the reader takes its time. */
export async function* bundleOf(
  { database }: Ledger,
  { tenantId, epoch, size, note }: Published,
): AsyncGenerator<string> {
  for (let start = 0; start < size; start += PAGE) {
    const values = [tenantId, epoch, start, Math.min(start + PAGE, size)];
    const rows = await database.query<{ index: string; body: Buffer | null }>(page, values);
    yield rows.map(({ index, body }) => `{"index":${index},"certificate":${body?.toString() ?? null}}\n`).join("");
  }
  yield `${JSON.stringify({ checkpoint: note })}\n`;
}

export const placeStatement = {
  name: "read_log_place",
  text: `
    select epoch, index::float8 from onceover.log_entries
    where seq = (select seq from onceover.certificates where content_hash = $2) and ${unindexed("tenant_id = $1")}`,
};

/** `keyId` signed the certificate. If it is revoked, the proof goes to its last trusted checkpoint where it can. */
export async function proveInclusion(
  ledger: Ledger,
  tenant: string,
  contentHash: string,
  keyId: string,
): Promise<InclusionProof> {
  const { query } = ledger.database;
  const locate = async () => (await query<{ epoch: number; index: number }>(placeStatement, [tenant, contentHash]))[0];
  const entry = (await locate()) ?? (await ledger.catchUp(tenant).then(locate));
  if (!entry) throw new NotFound("certificate_not_found", "the log holds no such certificate");
  const head = await headOfEpoch(ledger, tenant, await ledger.head(tenant), entry.epoch);

  const key = ledger.keyring.keySet().keys.find(({ kid }) => kid === keyId);
  const last = key?.revoked?.trusted.find(({ log, size }) => log === head.log && entry.index < size);
  const trusted = last && { ...head, size: last.size, root: Buffer.from(last.root, "base64") };
  const tree = trusted && (await grewFrom(query, head, trusted)) ? trusted : head;
  const hashes = await readProof(query, head, inclusionSpans(entry.index, tree.size));
  return { index: entry.index, hashes: hashes.map(toBase64), checkpoint: publish(ledger, tree).note };
}

export async function proveConsistency(ledger: Ledger, log: Checkpoint, from: number, to: number): Promise<string[]> {
  if (from > to || to > log.size) {
    throw new Conflict("log_too_short", `from must not pass to, nor to the log's size, which is ${log.size}`);
  }
  return (await readProof(ledger.database.query, log, consistencySpans(from, to))).map(toBase64);
}
