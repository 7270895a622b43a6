/** Keeps each tenant's log up to date with who has access, and with what each of them holds. */
import { isDeepStrictEqual } from "node:util";
import type { Signer } from "../core/kernel.ts";
import { signChange } from "../core/sign.ts";
import { attempt } from "../errors.ts";
import type { Access, AccessChange } from "../evidence/access.ts";
import { contentSchema, type Certificate } from "../evidence/certificate.ts";
import type { Ledger } from "../log/ledger.ts";
import {
  insertAccessChanges,
  readLaterApproverChanges,
  readLatestAccess,
  type AccessKey,
  type AccessRow,
} from "../store/access-changes.ts";

export interface AccessHolder extends Pick<AccessChange, "holder" | "name"> {
  readonly tenant: string;
  readonly access: Access;
}

type LatestAccess = Awaited<ReturnType<typeof readLatestAccess>>;

export class AccessRecord {
  readonly #ledger: Ledger;
  readonly #signer: Signer;
  /** Undefined in a program that embeds the SDK, which answers for its own people. */
  #inForce: readonly AccessHolder[] | undefined;
  #certified: readonly AccessHolder[] | undefined;
  #running: Promise<void> | undefined;
  #addedAgain: ReadonlyMap<string, number> = new Map();

  constructor(ledger: Ledger, clock: Signer["clock"]) {
    this.#ledger = ledger;
    this.#signer = { keyring: ledger.keyring, clock };
  }

  /** A reload that changes nobody certifies nothing, even if another replica has a newer config. */
  adopt(holders: readonly AccessHolder[]): void {
    if (!isDeepStrictEqual(holders, this.#inForce)) this.#inForce = holders;
  }

  addedAgainAt(tenant: string, name: string): number {
    return this.#addedAgain.get(JSON.stringify([tenant, name])) ?? 0;
  }

  /** Settles once all that is in force is on record. If it fails, the next call tries again. */
  async certify(): Promise<void> {
    // A restored database may have forgotten some of it, and takes no certificate until it is recovered.
    if (this.#ledger.halted !== undefined) return void (this.#certified = undefined);
    while (this.#inForce && this.#inForce !== this.#certified) {
      await (this.#running ??= this.#store(this.#inForce).finally(() => (this.#running = undefined)));
    }
  }

  /** False if the database did not take it. */
  tryToCertify(): Promise<boolean> {
    return this.certify().then(
      () => true,
      () => false,
    );
  }

  async #store(holders: readonly AccessHolder[]): Promise<void> {
    const { database } = this.#ledger;
    let latest = await readLatestAccess(database);
    for (const tenant of new Set([...holders.map((each) => each.tenant), ...latest.map((row) => row.tenant_id)])) {
      // Only this tenant is tried again. In one that is done, this config would replace a newer one of another replica.
      while (!(await this.#storeTenant(tenant, holders, latest))) latest = await readLatestAccess(database);
    }
    this.#addedAgain = addedAgainIn(await readLaterApproverChanges(database));
    this.#certified = holders;
  }

  /** False if another replica has written since `latest` was read. */
  async #storeTenant(tenant: string, holders: readonly AccessHolder[], latest: LatestAccess): Promise<boolean> {
    const rows = latest.filter((row) => row.tenant_id === tenant);
    const own = holders.filter((each) => each.tenant === tenant);
    const signed = this.#changes(own, rows).map((change) => ({
      ...change,
      ...signChange(this.#signer, tenant, change),
    }));
    const last = rows.reduce((most, { number }) => Math.max(most, number), 0);
    return signed.length === 0 || insertAccessChanges(this.#ledger.database, tenant, last, signed);
  }

  #changes(holders: readonly AccessHolder[], rows: LatestAccess): AccessChange[] {
    const keyOf = ({ holder, name }: AccessKey) => `${holder} ${name}`;
    const left = new Map(rows.map((row) => [keyOf(row), row]));
    const changes: AccessChange[] = [];
    for (const { holder, name, access: after } of holders) {
      const row = left.get(keyOf({ holder, name }));
      left.delete(keyOf({ holder, name }));
      const before = (row && accessChangeIn(row)?.change.after) ?? null;
      // The open log has to name everyone by itself, under a key that is still believed.
      const stands = row?.in_open_log && this.#signer.keyring.open(String(row.body), row.content_hash);
      if (!stands || !isDeepStrictEqual(before, after)) changes.push({ type: "access", holder, name, before, after });
    }
    for (const row of left.values()) {
      const last = accessChangeIn(row)?.change;
      if (last?.after) changes.push({ ...last, before: last.after, after: null });
    }
    return changes;
  }
}

/** An approver's first row is left out, since their votes from before access was certified still count. */
function addedAgainIn(later: readonly AccessRow[]): Map<string, number> {
  const times = new Map<string, number>();
  for (const row of later) {
    const found = accessChangeIn(row);
    if (found?.change.before === null)
      times.set(JSON.stringify([row.tenant_id, row.name]), Date.parse(found.issued_at));
  }
  return times;
}

/** Its signature is not checked. Undefined for a row that someone has damaged. */
export function accessChangeIn({ body }: AccessRow): { change: AccessChange; issued_at: string } | undefined {
  const content = attempt(() => contentSchema.parse((JSON.parse(String(body)) as Certificate).content));
  if (content?.kind !== "trust_change" || content.change.type !== "access") return undefined;
  return { change: content.change, issued_at: content.issued_at };
}
