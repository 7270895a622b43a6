import { messageOf } from "../errors.ts";
import type { Keyring } from "../keys/keyring.ts";
import type { Log } from "../logger.ts";
import { StatementRefused } from "../store/database-errors.ts";
import type { Database } from "../store/database.ts";
import { append, BATCH, countOf, readWaiting } from "./append.ts";
import { checkLog } from "./check-log.ts";
import { CheckpointFolder } from "./checkpoint-folder.ts";
import { explainHalt, markHalt, readHalt } from "./halt.ts";
import { Diverged, isNewer, type Head } from "./head.ts";
import { readLog, readOpenLogs, type LogRow } from "./stored-tree.ts";

/**
 * The tenants' logs as this process knows them. It builds only on a head that grew from the newest one that it, or
 * any replica sharing its `keyDir`, has seen. Where the database has no such head, everything halts.
 */
export class Ledger {
  readonly database: Database;
  readonly keyring: Keyring;
  /** The checkpoints in `keyDir`. */
  readonly checkpoints: CheckpointFolder;
  /** Those, and the ones in the state directory. */
  readonly #folders: readonly CheckpointFolder[];
  readonly #failing = new Set<CheckpointFolder>();
  readonly #log: Log;
  readonly #newest = new Map<string, Head>();
  #halted: string | undefined;
  /** How many certificates this process has placed. */
  placed = 0;

  constructor(database: Database, keyring: Keyring, log: Log, stateCheckpoints?: CheckpointFolder) {
    this.database = database;
    this.keyring = keyring;
    this.checkpoints = CheckpointFolder.inKeyDir(keyring.keyDir, keyring.deployment);
    this.#folders = stateCheckpoints ? [stateCheckpoints, this.checkpoints] : [this.checkpoints];
    this.#log = log;
  }

  /** Why nothing is served, once the database is found to have been restored or altered. */
  get halted(): string | undefined {
    return this.#halted && explainHalt(this.#halted);
  }

  /** Checks every tenant's log. This alone lifts a halt, once the database is in order again. */
  async survey(): Promise<{ row: LogRow; head: Head }[]> {
    await this.#readCheckpoints();
    const known = new Map(this.#newest);
    const marked = await readHalt(this.database.query);
    if (marked !== undefined) this.#halt(marked);
    const rows = new Map((await readOpenLogs(this.database.query)).map((row) => [row.tenant_id, row]));
    const logs = [];
    for (const tenant of new Set([...known.keys(), ...rows.keys()])) {
      const row = rows.get(tenant);
      const head = await this.#check(tenant, row, known.get(tenant));
      if (row && head) logs.push({ row, head });
    }
    if (this.#halted !== undefined) this.#log.info({}, "the database is in order again");
    this.#halted = undefined;
    return logs;
  }

  /** Throws while halted. */
  assertServing(): void {
    if (this.#halted !== undefined) this.#halt(this.#halted);
  }

  /** The head of the tenant's log as the database has it now, checked. Undefined before its first certificate. */
  async head(tenant: string): Promise<Head | undefined> {
    this.assertServing();
    const known = this.#newest.get(tenant);
    return this.#check(tenant, await readLog(this.database.query, tenant), known);
  }

  /** Places one batch of the tenant's waiting certificates. `done` says that none from before this call is left. */
  async advance(tenant: string): Promise<{ head: Head | undefined; done: boolean }> {
    const { query } = this.database;
    const before = await this.head(tenant);
    // After an append that a failover then loses, the rest of the queue would be placed ahead of what it cites.
    const waiting = await this.database.readDurably((durably) => readWaiting(durably, tenant), Boolean);
    // Another replica may have placed them between the two reads, so the head is read again.
    if (!waiting) return { head: await this.head(tenant), done: true };
    const head = await this.#haltIfDiverged(
      append(query, this.keyring, before ?? { tenantId: tenant, epoch: 1 }, waiting),
    );
    if (!head) return { head: before, done: false };
    this.placed += countOf(waiting);
    await this.#remember(head);
    return { head, done: countOf(waiting) < BATCH };
  }

  /** Places all that waits, and gives a head that covers every certificate committed before this call. */
  async catchUp(tenant: string): Promise<Head | undefined> {
    await this.#readCheckpoints();
    for (;;) {
      const { head, done } = await this.advance(tenant);
      if (done) return head;
    }
  }

  async #readCheckpoints(): Promise<void> {
    for (const head of (await Promise.all(this.#folders.map((checkpoints) => checkpoints.read()))).flat()) {
      if (isNewer(head, this.#newest.get(head.tenantId))) this.#newest.set(head.tenantId, head);
    }
  }

  /**
   * Any other head than the known one is read again, durably. One that only the primary holds would be missed after a
   * failover, and an old one from a deposed primary would halt everything at once.
   */
  async #check(tenantId: string, seen: LogRow | undefined, known: Head | undefined): Promise<Head | undefined> {
    const isKnown = seen?.checkpoint === known?.note;
    const row = isKnown ? seen : await this.database.readDurably((query) => readLog(query, tenantId));
    if (!row && known)
      await this.#diverge(new Diverged({ tenantId, epoch: 0 }, `is gone, and once had ${known.size} certificates`));
    if (!row) return undefined;
    const head = await this.#haltIfDiverged(checkLog(this.database.query, this.keyring, row, known));
    await this.#remember(head);
    return head;
  }

  /** Settles once the head is on disk in each folder, even if another caller had begun to put it there. */
  async #remember(head: Head): Promise<void> {
    if (isNewer(head, this.#newest.get(head.tenantId))) this.#newest.set(head.tenantId, head);
    const behind = this.#folders.filter((checkpoints) => !checkpoints.covers(head));
    await Promise.all(behind.map((checkpoints) => this.#keep(checkpoints, head)));
  }

  /** A full disk must not stop the log: this process still remembers, and the operator is told once. */
  async #keep(checkpoints: CheckpointFolder, head: Head): Promise<void> {
    try {
      await checkpoints.keep(head);
      this.#failing.delete(checkpoints);
    } catch (error) {
      if (this.#failing.has(checkpoints)) return;
      this.#failing.add(checkpoints);
      const fields = { alert: "checkpoint_not_kept", cause: messageOf(error) };
      const where = checkpoints === this.checkpoints ? "keyDir" : "the state directory";
      this.#log.error(fields, `a checkpoint could not be kept in ${where}, so a restore might go unnoticed`);
    }
  }

  #haltIfDiverged<Result>(work: Promise<Result>): Promise<Result> {
    return work.catch((error: unknown) => (error instanceof Diverged ? this.#diverge(error) : Promise.reject(error)));
  }

  /** Halts this process at once, and the others through the database if it will take the mark. */
  async #diverge(fault: Diverged): Promise<never> {
    try {
      return this.#halt(fault.message);
    } finally {
      await markHalt(this.database.query, fault).catch(() => {});
    }
  }

  #halt(reason: string): never {
    if (this.#halted === undefined) this.#log.error({ alert: "database_restored" }, explainHalt(reason));
    this.#halted = reason;
    throw new StatementRefused(explainHalt(reason));
  }
}
