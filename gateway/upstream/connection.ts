import type { Reason } from "../../sdk/authority/decision.ts";
import type { RawJson } from "../../sdk/binding/raw-json.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Catalog } from "./catalog.ts";
import type { Client, Exchange, Reply } from "./exchange.ts";
import type { Link, Readiness } from "./link.ts";
import { readPages, type ListMethod } from "./pages.ts";
import type { Pool, Slot } from "./pool.ts";
import type { Account } from "./users/accounts.ts";

const READY_MS = 10_000;
const GONE = "the server's settings have changed";

/**
 * One client's way to a server. It is a light handle on a pooled child or session, which other clients may share,
 * and it keeps to that one for as long as it is open.
 */
export class Connection {
  readonly server: UpstreamSettings;
  /** Under per-user credentials, once it has been used: whose account it goes by, or why it goes nowhere. */
  account: Account | undefined;
  refusal: Reason | undefined;
  readonly #client: Client;
  #pool: Pool | undefined;
  #slot: Slot | undefined;

  constructor(server: UpstreamSettings, client: Client, pool: Pool | undefined) {
    this.server = server;
    this.#client = client;
    this.#pool = pool;
    this.#slot = pool?.find(pool.placeOf(client));
  }

  /** The last that is known. It is kept while the server is down. */
  get catalog(): Catalog | undefined {
    return this.link?.tools.catalog;
  }

  /** The one that `catalog` came from. */
  get link(): Link | undefined {
    return this.#slot?.link.tools.catalog ? this.#slot.link : this.#pool?.shared.link;
  }

  /** Connects, renews the token and lists the tools again, each if need be. A server known to be down answers at once. */
  async ready(waitMs = READY_MS): Promise<Readiness> {
    const catalog = this.#slot?.link.readyNow;
    if (this.#slot && catalog) {
      this.#slot.usedAt = performance.now();
      return { ok: true, catalog };
    }
    const deadline = performance.now() + waitMs;
    const readiness = await this.#use(waitMs, (link) => link.ready(Math.max(0, deadline - performance.now())));
    return typeof readiness === "string" ? { ok: false, cause: readiness } : readiness;
  }

  /** Lists the tools again, starting after this call. It waits a few seconds at most, and a failure changes nothing. */
  async relist(): Promise<void> {
    await this.#use(0, (link) => link.relist());
  }

  /** Every page of a list. One that never ends is `lost`, with the limit as its cause. */
  async list(
    method: Exclude<ListMethod, "tools/list">,
  ): Promise<{ kind: "items"; items: RawJson[] } | Exclude<Reply, { kind: "result" }>> {
    if (!this.#pool) return { kind: "not_sent", cause: GONE };
    const pages = await readPages(method, this.#pool.context.limits(), (exchange) => this.request(exchange));
    if (pages.kind !== "items") return pages;
    return pages.cutOff === undefined ? { kind: "items", items: pages.items } : { kind: "lost", cause: pages.cutOff };
  }

  /** Sends the request at most once. Never throws. */
  async request(exchange: Exchange): Promise<Reply> {
    const timeout = exchange.timeout ?? this.server.timeout;
    const reply = await this.#use(timeout, (link) => link.request(exchange, this.#client, timeout));
    return typeof reply === "string" ? { kind: "not_sent", cause: reply } : reply;
  }

  /**
   * Keeps the child or session open between requests, as a running task or an `input_required` round needs, even if
   * the client's session ends or the config changes. Call the result to let go.
   */
  hold(): () => void {
    let slot = this.#slot;
    if (slot) slot.users++;
    return () => {
      if (slot) slot.users--;
      slot = undefined;
    };
  }

  protected moveTo(pool: Pool | undefined): void {
    this.#pool = pool;
    this.#slot = pool?.find(pool.placeOf(this.#client));
  }

  async #use<T>(waitMs: number, work: (link: Link) => Promise<T>): Promise<T | string> {
    const slot = this.#slot?.link.closed === false ? this.#slot : await this.#take(waitMs);
    if (typeof slot === "string") return slot;
    this.#slot = slot;
    slot.users++;
    try {
      return await work(slot.link);
    } finally {
      slot.users--;
      slot.usedAt = performance.now();
    }
  }

  async #take(waitMs: number): Promise<Slot | string> {
    const pool = this.#pool;
    if (!pool) return GONE;
    // Whether a connection of its own is needed, or could work at all, shows on the shared one.
    if (!pool.find(pool.placeOf(this.#client)) && (!pool.context.traits.era || pool.shared.link.health.down)) {
      const readiness = await pool.shared.link.ready(waitMs);
      if (!readiness.ok) return readiness.cause;
    }
    return pool.take(pool.placeOf(this.#client));
  }
}
