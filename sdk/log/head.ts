import { ConfigError } from "../errors.ts";
import { readUnverifiedCheckpoint, signCheckpoint, type Checkpoint, type LogName } from "../evidence/checkpoint.ts";
import { toBase64 } from "../evidence/encoding.ts";
import type { TreeHead } from "../evidence/merkle.ts";
import type { Keyring } from "../keys/keyring.ts";
import { nodePrimitives } from "../keys/node-primitives.ts";

/** A checkpoint that is known to be this deployment's own. */
export interface Head extends Checkpoint {
  readonly note: string;
  /** The content hash of the log's first certificate, by which a revocation names the log. */
  readonly log: string;
}

/** The database does not hold what a checkpoint says that it once held. */
export class Diverged extends ConfigError {
  readonly tenantId: string;
  /** The epoch of the tenant's open log in that database, or 0. */
  readonly epoch: number;

  constructor({ tenantId, epoch }: Pick<LogName, "tenantId" | "epoch">, how: string) {
    super(`the log of tenant ${JSON.stringify(tenantId)} ${how}`, "database_restored");
    this.tenantId = tenantId;
    this.epoch = epoch;
  }
}

export function headOf(note: string, log: string): Head {
  return { ...readUnverifiedCheckpoint(note), note, log };
}

export function signTree(keyring: Keyring, name: LogName, tree: TreeHead): string {
  return signCheckpoint(name, tree, keyring.signer, nodePrimitives.hash);
}

export function isNewer(head: Checkpoint, than: Checkpoint | undefined): boolean {
  return !than || (head.epoch === than.epoch ? head.size > than.size : head.epoch > than.epoch);
}

/** A checkpoint's three lines, as JSON carries them. */
export function citation({ origin, size, root }: Checkpoint): { origin: string; size: number; root: string } {
  return { origin, size, root: toBase64(root) };
}
