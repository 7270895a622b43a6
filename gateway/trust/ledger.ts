/** One tenant's record of one server: this replica's copy of it, and the only way to change it. */
import type { Authority } from "../../sdk/authority/authority.ts";
import { header } from "../../sdk/authority/certify.ts";
import { aboutApproval } from "../../sdk/authority/review.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import type { ContentOf } from "../../sdk/evidence/certificate.ts";
import { readPin, writePin, type PinKey } from "../../sdk/store/pins.ts";
import type { ApprovalRow } from "../../sdk/store/rows.ts";
import { onceEach, SharedRead } from "../../sdk/store/shared-read.ts";
import { alertAdmins } from "./alert.ts";
import { changesOf, newChanges, toolsOf } from "./changes.ts";
import { isAboutServer, slotOf, type Definition } from "./definition.ts";
import { BLANK, isPinnable, type Listed, type TrustRecord } from "./record.ts";

/** A next record, and the certificate that goes with it. */
export interface Edit {
  readonly next: TrustRecord;
  readonly certifies?: ContentOf<"trust_change">["change"] | undefined;
}

const MAX_LOSSES = 20;
/** Sightings that wait for the database. Past this, the newest replaces the one before it. */
const MAX_QUEUED = 200;

export class Ledger {
  record = BLANK;
  /** Of the row as last read. -1 before the first read. */
  version = -1;
  /** Called when `record` has been replaced. */
  onChange: (before: TrustRecord) => void = () => {};
  readonly #authority: Authority;
  readonly #key: PinKey;
  readonly #queue: Promise<(record: TrustRecord) => Edit>[] = [];
  readonly #refreshes = new SharedRead(onceEach(() => this.#refresh()));
  #flushing: Promise<void> | undefined;
  /** The highest version that this replica has believed. */
  #highest = 0;
  #served = new Map<string, Listed>();

  constructor(authority: Authority, key: PinKey) {
    this.#authority = authority;
    this.#key = key;
  }

  /** Whether all that this replica has seen is in the record. */
  get settled(): boolean {
    return this.#queue.length === 0;
  }

  /** The pinned definition with this digest, unless it is withheld. */
  served({ digest }: Definition): Listed | undefined {
    return this.#served.get(digest);
  }

  /** Edits are applied in the order of these calls, and kept until the database has taken them. */
  enqueue(edit: Promise<(record: TrustRecord) => Edit>): void {
    if (this.#queue.length >= MAX_QUEUED) void this.#queue.pop();
    this.#queue.push(edit);
    this.flush().catch(() => {});
  }

  /** Throws StoreUnavailable. */
  async flush(): Promise<void> {
    while (!this.settled) await (this.#flushing ??= this.#flushOne().finally(() => (this.#flushing = undefined)));
  }

  /** Catches up with what other replicas have written. Throws StoreUnavailable. */
  refresh(): Promise<void> {
    return this.#refreshes.read(undefined);
  }

  async #refresh(): Promise<void> {
    const known = this.version;
    const { version, body } = await readPin(this.#authority.store.database, this.#key, known);
    // An answer that was overtaken by a later one is no step back.
    if (version === known || (this.version !== known && version <= this.version)) return;
    const text = version < this.#highest ? undefined : this.#authority.keyring.vault.open(this.#label(version), body);
    if (text !== undefined) return this.#adopt(JSON.parse(text) as TrustRecord, version);
    const tampered = known > 0 || body !== null;
    if (tampered) alertAdmins(this.#authority.log, { ...this.#key, event: "tampered", changes: [] });
    this.version = version;
    this.#replace({ ...BLANK, tampered });
  }

  /** `edit` runs again if another replica writes first. One that changes nothing costs no round trip. */
  async commit(edit: (record: TrustRecord) => Edit): Promise<void> {
    if (this.version < 0) await this.refresh();
    for (let losses = 0; losses < MAX_LOSSES; losses++) {
      const edited = edit(this.record);
      if (edited.next === this.record || (await this.#write(edited))) return;
      await this.refresh();
    }
    throw new StoreUnavailable("the database turned down every attempt to record what a server lists");
  }

  async #flushOne(): Promise<void> {
    const edit = await this.#queue[0];
    if (edit) await this.commit(edit);
    void this.#queue.shift();
  }

  async #write({ next, certifies }: Edit): Promise<boolean> {
    const { store, keyring, log } = this.#authority;
    const { record } = this;
    const version = Math.max(this.version, this.#highest) + 1;
    const news = newChanges(record, next);
    // A pin voids once more, for any approval that a replica opened before it had heard of the change.
    const ended = next.pin === record.pin ? [] : changesOf({ ...record, seen: next.pin?.definitions ?? [] });
    const replaced = ended.filter(({ change }) => next.doubts.length === 0 && change !== "added");
    const withheld = toolsOf(next.doubts);
    const voided = await writePin(store.database, {
      ...this.#key,
      replaces: this.version,
      version,
      body: keyring.vault.seal(this.#label(version), JSON.stringify(next)),
      allWithheld: withheld === "all" || !next.pin,
      withheldTools: withheld === "all" ? [] : withheld,
      certificate:
        certifies &&
        keyring.sign({ ...header(this.#authority, this.#key.tenant), kind: "trust_change", change: certifies }),
      announces: news.length > 0 || (next.tampered && record.seen.length === 0),
      voids: record.tampered ? "all" : toolsOf([...news, ...replaced]),
      certifyVoid: (approval) => this.#certifyVoid(approval),
    });
    if (!voided) return false;
    if (version > this.version) this.#adopt(next, version);
    for (const id of voided) store.approvals.wake(id);
    if (news.length > 0) alertAdmins(log, { ...this.#key, event: "changed", changes: news });
    if (!next.pin && isPinnable(next) && !isPinnable(record))
      alertAdmins(log, { ...this.#key, event: "unpinned", changes: [] });
    return true;
  }

  #certifyVoid(approval: ApprovalRow) {
    const policy = { digest: this.#authority.rulebook.policy.digest, rule: approval.rule };
    const about = aboutApproval(this.#authority, approval, policy);
    return this.#authority.keyring.sign<"mcp_approval">({ ...about, event: "revocation", approver: null });
  }

  #adopt(record: TrustRecord, version: number): void {
    this.version = this.#highest = version;
    this.#replace(record);
  }

  #replace(record: TrustRecord): void {
    const before = this.record;
    const doubted = new Set(record.doubts.map(slotOf));
    const pinned = record.doubts.some(isAboutServer) ? [] : (record.pin?.definitions ?? []);
    this.record = record;
    this.#served = new Map(pinned.filter((one) => !doubted.has(slotOf(one))).map((one) => [one.digest, one]));
    this.onChange(before);
  }

  #label(version: number): string {
    return `pin ${JSON.stringify([this.#key.tenant, this.#key.server, version])}`;
  }
}
