/** The pins of every tenant and server, kept in step with the other replicas. */
import type { Authority } from "../../sdk/authority/authority.ts";
import { readPinVersions } from "../../sdk/store/pins.ts";
import type { Settings, UpstreamSettings } from "../config/settings.ts";
import type { Link } from "../upstream/link.ts";
import type { Upstreams } from "../upstream/upstreams.ts";
import { LIST_CHANGED } from "../upstream/wire.ts";
import { Ledger } from "./ledger.ts";
import type { TrustRecord } from "./record.ts";
import { Watch } from "./watch.ts";

/** Only so that clients hear of a change. No call waits for this: its commit checks what is withheld. */
const POLL_MS = 1000;

export class Trust {
  readonly #authority: Authority;
  readonly #upstreams: Upstreams;
  /** They outlive a reload, with whatever they have yet to write. */
  readonly #ledgers = new Map<string, Ledger>();
  /** A call that is under way keeps the settings that it started with, and so their watch. */
  readonly #bySettings = new WeakMap<UpstreamSettings, Map<string, Watch>>();
  #watches: Watch[] = [];
  #relistMs = Infinity;
  #relistedAt = performance.now();

  constructor(authority: Authority, upstreams: Upstreams) {
    this.#authority = authority;
    this.#upstreams = upstreams;
    upstreams.onCatalog = (link) => this.#watches.find(({ links }) => links.includes(link))?.notice(link);
    this.#later();
  }

  /** Call it once the upstreams have these settings. */
  configure({ servers, relist }: Settings): void {
    for (const watch of this.#watches) watch.retired = true;
    this.#relistMs = relist;
    this.#watches = [...servers.values()].flatMap((server) => {
      if (server.type === "external") return [];
      const watches = server.tenants.map((tenant) => this.#open(server, tenant));
      this.#bySettings.set(server, new Map(watches.map((watch) => [watch.tenant, watch])));
      return watches;
    });
    for (const watch of this.#watches) watch.start();
  }

  of(server: UpstreamSettings, tenant: string): Watch {
    const watch = this.#bySettings.get(server)?.get(tenant);
    if (!watch) throw new Error(`${server.name} was never configured for this tenant`);
    return watch;
  }

  /** Settles once all that has been listed so far is recorded, or the database has failed to take it. */
  async flushed(): Promise<void> {
    await Promise.allSettled(this.#watches.map(({ ledger }) => ledger.flush()));
  }

  #open(server: UpstreamSettings, tenant: string): Watch {
    const key = keyOf(tenant, server.name);
    const ledger = this.#ledgers.get(key) ?? new Ledger(this.#authority, { tenant, server: server.name });
    this.#ledgers.set(key, ledger);
    const watch = new Watch(server, tenant, ledger, this.#authority, this.#upstreams);
    ledger.onChange = (before) => follow(watch, before);
    return watch;
  }

  #later(): void {
    const tick = async (): Promise<void> => {
      if (this.#authority.closed.aborted) return;
      // While the database is away no call commits, and each says so.
      await this.#poll().catch(() => {});
      this.#later();
    };
    setTimeout(() => void tick(), POLL_MS).unref();
  }

  async #poll(): Promise<void> {
    if (performance.now() - this.#relistedAt >= this.#relistMs) {
      this.#relistedAt = performance.now();
      for (const watch of this.#watches) void watch.relist();
    }
    void this.flushed();
    const { database } = this.#authority.store;
    if (database.endpoint.exclusive || this.#watches.length === 0) return;
    const rows = await readPinVersions(database);
    const versions = new Map(rows.map(({ tenant, server, version }) => [keyOf(tenant, server), version]));
    for (const { tenant, server, ledger } of this.#watches) {
      if (ledger.version !== (versions.get(keyOf(tenant, server.name)) ?? 0)) await ledger.refresh();
    }
  }
}

function keyOf(tenant: string, server: string): string {
  return `${server} ${tenant}`;
}

/** Tells the server's clients when what they may be listed has changed. */
function follow(watch: Watch, before: TrustRecord): void {
  const { record } = watch.ledger;
  if (record.tampered && record.seen.length === 0) watch.start();
  const isRepinned = record.pin?.digest !== before.pin?.digest;
  // Another replica may have pinned what this one has not listed yet.
  if (isRepinned && before.pin) void watch.relist();
  // No list is answered before its own first use is pinned.
  const isNews = isRepinned && (record.pin?.by !== null || watch.server.trust === "built-in");
  if (isNews || record.doubts.length !== before.doubts.length || record.promoted.length !== before.promoted.length)
    watch.links.forEach(announce);
}

function announce({ audience, tools }: Link): void {
  for (const list of ["tools", "prompts", "resources"] as const) {
    if (tools.catalog?.capabilities.get(list)) audience.tell(LIST_CHANGED[list]);
  }
}
