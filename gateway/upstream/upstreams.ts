import type { Logger } from "pino";
import { Conflict, NotFound } from "../../sdk/errors.ts";
import type { Limits, UpstreamSettings } from "../config/settings.ts";
import { Secrets } from "../secrets/secrets.ts";
import { Connection } from "./connection.ts";
import type { Client, Listener } from "./exchange.ts";
import type { Traits } from "./handshake.ts";
import { SLOW_TRY_MS } from "./health.ts";
import type { Link } from "./link.ts";
import { Listening } from "./listening.ts";
import { credentialsFor } from "./oauth/credentials.ts";
import type { Login } from "./oauth/login.ts";
import type { TokenStore } from "./oauth/token-store.ts";
import { Pool } from "./pool.ts";
import { ServerLog } from "./server-log.ts";
import { within } from "./waiting.ts";

const IDLE_MS = 600_000;
const SWEEP_MS = 500;

export interface UpstreamsDeps {
  readonly log: Logger;
  readonly tokens?: TokenStore;
  /** What is cut out of all that servers say. The tokens that they are issued are added to it. */
  readonly secrets?: Secrets;
  /** How long a connection other than the tenant's shared one stays open unused. */
  readonly idleMs?: number;
}

export interface UpstreamStatus {
  readonly name: string;
  readonly type: UpstreamSettings["type"];
  readonly state: "connecting" | "ready" | "down";
  readonly protocolVersion?: string;
  readonly tools: number;
  readonly connections: number;
  readonly error?: string;
  readonly retryAt?: Date;
}

interface Configured {
  readonly fingerprint: string;
  readonly traits: Traits;
  /** By tenant. */
  readonly pools: Map<string, Pool>;
}

/** The gateway's connections to every server. */
export class Upstreams {
  /** Hears of each connection's new catalog. */
  onCatalog: (link: Link) => void = () => {};
  readonly #deps: UpstreamsDeps;
  readonly #secrets: Secrets;
  #servers = new Map<string, Configured>();
  /** Also the retired ones that have not finished. */
  readonly #pools = new Set<Pool>();
  readonly #listenings = new Set<Listening>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  #limits: Limits | undefined;
  #closed = false;

  constructor(deps: UpstreamsDeps) {
    this.#deps = deps;
    this.#secrets = deps.secrets ?? new Secrets();
  }

  /** Returns at once. Unchanged servers keep their connections; the others finish their requests and close. */
  configure(servers: Iterable<UpstreamSettings>, limits: Limits): void {
    if (this.#closed) return;
    this.#limits = limits;
    const before = this.#servers;
    const kept = new Set<Pool>();
    this.#servers = new Map();
    for (const server of servers) {
      const fingerprint = fingerprintOf(server);
      const known = before.get(server.name);
      const same = known?.fingerprint === fingerprint ? known : undefined;
      const traits = same?.traits ?? {};
      const pools = new Map<string, Pool>();
      for (const tenant of new Set(server.tenants)) {
        const pool = same?.pools.get(tenant) ?? this.#openPool(server, tenant, traits, limits);
        pools.set(tenant, pool);
        kept.add(pool);
      }
      this.#servers.set(server.name, { fingerprint, traits, pools });
    }
    for (const pool of this.#pools) if (!kept.has(pool)) pool.retire();
    this.#moveListeners();
    this.#sweep();
  }

  /** Settles once each server has had its first try, or has had long enough for it. */
  async firstTries(): Promise<void> {
    await Promise.all([...this.#pools].map((pool) => pool.firstTry));
  }

  /** If `server` is not what is configured now, the connection sends nothing: a call lands only where it was bound. */
  connection(server: UpstreamSettings, client: Client): Connection {
    const configured = this.#servers.get(server.name);
    const pool = configured?.fingerprint === fingerprintOf(server) ? configured.pools.get(client.tenant) : undefined;
    return new Connection(server, client, pool);
  }

  /** The tenant's open connections to the server, if it is still configured so. */
  links(server: UpstreamSettings, tenant: string): Link[] {
    const configured = this.#servers.get(server.name);
    return (configured?.fingerprint === fingerprintOf(server) && configured.pools.get(tenant)?.links) || [];
  }

  listen(serverName: string, client: Client, listener: Listener): Listening {
    const listening: Listening = new Listening(
      client,
      listener,
      () => this.#servers.get(serverName)?.pools.get(client.tenant),
      () => this.#listenings.delete(listening),
    );
    this.#listenings.add(listening);
    return listening;
  }

  /** Closes this client session's listeners and, once their requests have ended, the connections that it had alone. */
  endSession(session: string): void {
    for (const listening of this.#listenings) if (listening.client.session === session) listening.close();
    for (const pool of this.#pools) pool.endSession(session);
  }

  status(tenant: string): UpstreamStatus[] {
    return [...this.#servers.values()].flatMap(({ pools }) => {
      const pool = pools.get(tenant);
      return pool ? [statusOf(pool)] : [];
    });
  }

  /** Starts an authorization-code login. A person opens `url`, and is then sent to `redirectUri`. */
  async beginLogin(tenant: string, serverName: string, redirectUri: string): Promise<{ url: string; state: string }> {
    return this.#loginOf(tenant, serverName).login.begin(redirectUri);
  }

  /** Takes the query that came to `redirectUri`, stores the tokens, and connects. */
  async finishLogin(tenant: string, serverName: string, callbackParams: URLSearchParams): Promise<void> {
    const { login, pool } = this.#loginOf(tenant, serverName);
    await login.finish(callbackParams);
    await pool.context.bearer?.reload();
    await within(SLOW_TRY_MS, Promise.all(pool.links.map((link) => link.connect())));
  }

  /** Ends every child and session now. Requests in flight are `lost`. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#servers = new Map();
    clearInterval(this.#sweeper);
    const closing = [...this.#pools].map((pool) => pool.close());
    for (const listening of this.#listenings) listening.close();
    await Promise.all(closing);
  }

  #loginOf(tenant: string, serverName: string): { login: Login; pool: Pool } {
    const pool = this.#servers.get(serverName)?.pools.get(tenant);
    if (!pool) throw new NotFound("unknown_server", "no such server is configured for this tenant");
    const { login } = pool.context;
    if (!login)
      throw new Conflict("login_not_configured", `${serverName} has no \`oauth\` with the authorization_code grant`);
    return { login, pool };
  }

  #openPool(server: UpstreamSettings, tenant: string, traits: Traits, limits: Limits): Pool {
    const log = new ServerLog(this.#deps.log.child({ server: server.name, tenant }), server, tenant, this.#secrets);
    const pool = new Pool({
      server,
      traits,
      log,
      secrets: this.#secrets,
      limits: () => this.#limits ?? limits,
      ...credentialsFor(server, tenant, this.#deps.tokens, log),
      idleMs: this.#deps.idleMs ?? IDLE_MS,
      onConnected: () => this.#moveListeners(),
      onCatalog: (link) => this.onCatalog(link),
    });
    this.#pools.add(pool);
    return pool;
  }

  #moveListeners(): void {
    for (const listening of this.#listenings) {
      try {
        listening.follow();
      } catch (error) {
        this.#deps.log.error({ err: error }, "a listener failed");
      }
    }
  }

  #sweep(): void {
    for (const pool of this.#pools) {
      pool.sweep();
      if (pool.finished) this.#pools.delete(pool);
    }
  }
}

const fingerprints = new WeakMap<UpstreamSettings, string>();

/** Every setting but those that no connection depends on. A setting added later restarts its server by default. */
function fingerprintOf(server: UpstreamSettings): string {
  let fingerprint = fingerprints.get(server);
  if (fingerprint === undefined) {
    const ofTrust = { trust: undefined, export: undefined, strictExport: undefined, written: undefined };
    fingerprint = JSON.stringify({
      ...server,
      ...ofTrust,
      identity: undefined,
      timeout: undefined,
      rateLimit: undefined,
      contracts: undefined,
      checkOutputSchema: undefined,
      tenants: undefined,
    });
    fingerprints.set(server, fingerprint);
  }
  return fingerprint;
}

function statusOf({ context, shared: { link }, links }: Pool): UpstreamStatus {
  const { catalog } = link.tools;
  const { down, retryAt } = link.health;
  const problem = down?.cause ?? context.bearer?.problem;
  const error = problem ?? catalog?.toolsError;
  return {
    name: context.server.name,
    type: context.server.type,
    state: problem !== undefined ? "down" : link.connected ? "ready" : "connecting",
    ...(catalog && { protocolVersion: catalog.protocolVersion }),
    tools: catalog?.tools.size ?? 0,
    connections: links.filter(({ connected }) => connected).length,
    ...(error !== undefined && { error }),
    ...(retryAt && { retryAt }),
  };
}
