import type { Reason } from "../../../sdk/authority/decision.ts";
import { STORE_UNAVAILABLE } from "../../../sdk/authority/reasons.ts";
import { StoreUnavailable } from "../../../sdk/errors.ts";
import type { Link } from "../link.ts";
import { PARTING_MS, type Pool } from "../pool.ts";
import type { Account, Accounts, Connected, Owner, PerUserServer } from "./accounts.ts";
import { Lodging, type Surroundings } from "./lodging.ts";
import { crowded, lapsed, notConnected, NO_USER, RETIRED } from "./refusals.ts";

/** How often open connections are held against the database. No call waits for this: each reads its own account. */
const CHECK_MS = 2000;
/** A server may refuse a good token by mistake, so after this long it is tried again, by a handshake and not a call. */
const REFUSED_MS = 5000;

export interface Entered {
  readonly lodging: Lodging;
  readonly account: Account;
}

export interface LodgingsContext extends Surroundings {
  readonly server: PerUserServer;
  readonly tenant: string;
  /** Undefined where there is no database, and so no user. */
  readonly accounts: Accounts | undefined;
  /** Takes each pool, to sweep and close it. */
  onPool(pool: Pool): void;
}

/** All connections of one tenant's users to a server with per-user credentials. The tenant itself has none. */
export class Lodgings {
  readonly context: LodgingsContext;
  /** By person. */
  readonly #open = new Map<string, Lodging>();
  #checkAt = 0;
  #retired = false;

  constructor(context: LodgingsContext) {
    this.context = context;
  }

  get all(): Lodging[] {
    return [...this.#open.values()];
  }

  get links(): Link[] {
    return this.all.flatMap(({ pool }) => pool.links);
  }

  poolOf(person: string | undefined): Pool | undefined {
    return person === undefined ? undefined : this.#open.get(person)?.pool;
  }

  /** Reads the user's account, and gives the connections that go with it. */
  async enter(person: string | undefined): Promise<Entered | Reason> {
    const { server, tenant, accounts } = this.context;
    if (person === undefined || !accounts) return NO_USER;
    const owner = { tenant, server, person };
    let known: Lodging | undefined;
    let connected: Connected | undefined;
    try {
      // A read that was overtaken by a newer account's must not put the older one back.
      do {
        known = this.#open.get(person);
        connected = await accounts.find(owner);
      } while (this.#open.get(person) !== known && this.#open.get(person)?.id !== connected?.id);
    } catch (error) {
      if (error instanceof StoreUnavailable) return STORE_UNAVAILABLE;
      throw error;
    }
    return this.#retired ? RETIRED : this.#lodge(owner, connected, accounts);
  }

  /** Lets the requests in flight finish, and then closes. */
  retire(): void {
    this.#retired = true;
    for (const person of this.#open.keys()) this.#dismiss(person);
  }

  /** Closes the connections that nobody uses, and those whose account has been disconnected through any replica. */
  sweep(): void {
    const now = performance.now();
    for (const [person, lodging] of this.#open) {
      if (!lodging.pool.quiet || lodging.pool.heard) continue;
      if (now - lastUse(lodging) >= this.context.idleMs) this.#dismiss(person);
    }
    if (this.#open.size === 0 || now < this.#checkAt) return;
    this.#checkAt = Infinity;
    // While the database is away no call gets in, and each says so.
    void this.#check()
      .catch(() => {})
      .then(() => (this.#checkAt = performance.now() + CHECK_MS));
  }

  async #check(): Promise<void> {
    const { server, tenant, accounts } = this.context;
    const before = new Map(this.#open);
    const ids = await accounts?.idsOf(tenant, server, [...before.keys()]);
    for (const [person, lodging] of before) {
      if (!ids?.has(lodging.id) && this.#open.get(person) === lodging) this.#dismiss(person);
    }
  }

  #lodge(owner: Owner, connected: Connected | undefined, accounts: Accounts): Entered | Reason {
    const { server, person } = owner;
    const known = this.#open.get(person);
    const isDue = performance.now() - (known?.refusedAt ?? Infinity) > REFUSED_MS;
    if (known && (known.id !== connected?.id || !connected.credential || isDue)) this.#dismiss(person);
    if (!connected) return notConnected(server);
    const { id, account, credential } = connected;
    if (!credential) return lapsed(server);
    let lodging = this.#open.get(person);
    if (!lodging) {
      if (!this.#makeRoom()) return crowded(server);
      const renew = (rejected: string | undefined) => accounts.grant(owner, id, rejected);
      this.#open.set(person, (lodging = new Lodging({ owner, id, credential, renew }, this.context)));
      this.context.onPool(lodging.pool);
    }
    lodging.usedAt = performance.now();
    return { lodging, account };
  }

  /** The user who has been idle longest gives way, unless their call may be between its decision and its dispatch. */
  #makeRoom(): boolean {
    if (this.#open.size < this.context.server.perUser.maxUsers) return true;
    const quiet = [...this.#open].filter(([, { pool }]) => pool.quiet);
    const [person, idlest] = quiet.sort(([, a], [, b]) => lastUse(a) - lastUse(b))[0] ?? [];
    if (person === undefined || !idlest || performance.now() - lastUse(idlest) < PARTING_MS) return false;
    this.#dismiss(person);
    void idlest.pool.close();
    return true;
  }

  #dismiss(person: string): void {
    this.#open.get(person)?.pool.retire();
    this.#open.delete(person);
    // Its listeners must not hear any more of this account.
    this.context.onConnected();
  }
}

function lastUse({ usedAt, pool }: Lodging): number {
  return Math.max(usedAt, pool.usedAt);
}
