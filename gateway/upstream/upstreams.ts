import type { Logger } from "pino";
import { Conflict, NotFound } from "../../sdk/errors.ts";
import { within } from "../../sdk/within.ts";
import type { Limits, UpstreamSettings } from "../config/settings.ts";
import { Secrets } from "../secrets/secrets.ts";
import { Arrivals } from "./arrivals.ts";
import { Connection } from "./connection.ts";
import type { Client, Listener } from "./exchange.ts";
import type { KnownProtocol } from "./handshake.ts";
import { SLOW_TRY_MS } from "./health.ts";
import type { Link } from "./link.ts";
import { Listening } from "./listening.ts";
import { clientDocumentUrl } from "./oauth/client-metadata.ts";
import { credentialsFor } from "./oauth/credentials.ts";
import type { Login } from "./oauth/login.ts";
import type { TokenStore } from "./oauth/token-store.ts";
import { Pool } from "./pool.ts";
import { ServerLog } from "./server-log.ts";
import { statusOf, statusOfUsers, type UpstreamStatus } from "./status.ts";
import { isPerUser, type Accounts, type Credential, type Owner } from "./users/accounts.ts";
import { tryCredential } from "./users/trial.ts";
import { UserConnection } from "./users/user-connection.ts";
import { UserPools } from "./users/user-pools.ts";

const IDLE_MS = 600_000;
const SWEEP_MS = 500;

export interface UpstreamsDeps {
  readonly log: Logger;
  readonly tokens?: TokenStore;
  readonly accounts?: Accounts;
  /** What is cut out of all that servers say. The tokens that they are issued are added to it. */
  readonly secrets?: Secrets;
  /** How long a connection other than the tenant's shared one stays open unused. */
  readonly idleMs?: number;
}

interface Configured {
  readonly server: UpstreamSettings;
  readonly protocol: KnownProtocol;
  /** By tenant. A server with per-user credentials has no pool that a tenant's clients could share. */
  readonly pools: Map<string, Pool | UserPools>;
}

/** The gateway's connections to every server. */
export class Upstreams {
  /** Hears of each connection's new catalog. */
  onCatalog: (link: Link) => void = () => {};
  /** Nothing arrives before `configure`. */
  readonly arrivals = new Arrivals(() => this.#limits as Limits);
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
    this.#servers = new Map();
    for (const server of servers) {
      const known = before.get(server.name);
      const same = known && connectsAlike(known.server, server) ? known : undefined;
      const protocol = same?.protocol ?? {};
      const pools = new Map<string, Pool | UserPools>();
      for (const tenant of new Set(server.tenants)) {
        pools.set(tenant, same?.pools.get(tenant) ?? this.#open(server, tenant, protocol, limits));
      }
      this.#servers.set(server.name, { server, protocol, pools });
    }
    const kept = new Set(everyPoolIn(this.#servers));
    for (const pool of everyPoolIn(before)) if (!kept.has(pool)) pool.retire();
    this.#moveListeners();
    this.#sweep();
  }

  /** Settles once each server has had its first try, or has had long enough for it. */
  async firstTries(): Promise<void> {
    const ofTenants = [...this.#pools].filter(({ context }) => !context.server.perUser);
    await Promise.all(ofTenants.map((pool) => pool.firstTry));
  }

  /** If `server` is not what is configured now, the connection sends nothing: a call lands only where it was bound. */
  connection(server: UpstreamSettings, client: Client): Connection {
    const pool = this.#poolOf(server, client.tenant);
    return pool instanceof UserPools ? new UserConnection(server, client, pool) : new Connection(server, client, pool);
  }

  /** The tenant's open connections to the server, if it is still configured so. */
  links(server: UpstreamSettings, tenant: string): Link[] {
    return this.#poolOf(server, tenant)?.links ?? [];
  }

  listen(serverName: string, client: Client, listener: Listener): Listening {
    const currentPool = (): Pool | undefined => {
      const pool = this.#servers.get(serverName)?.pools.get(client.tenant);
      return pool instanceof UserPools ? pool.poolOf(client.user) : pool;
    };
    const listening: Listening = new Listening(client, listener, currentPool, () => this.#listenings.delete(listening));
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
      return pool ? [pool instanceof UserPools ? statusOfUsers(pool) : statusOf(pool)] : [];
    });
  }

  /** Starts an authorization-code login. A person opens `url`, and is then sent to `redirectUri`. */
  async beginLogin(
    tenant: string,
    serverName: string,
    redirectUri: string,
    publicUrl?: string,
  ): Promise<{ url: string; state: string }> {
    return this.#loginOf(tenant, serverName).login.begin(redirectUri, clientDocumentUrl(publicUrl, serverName));
  }

  /** Takes the query that came to `redirectUri`, stores the tokens, and connects. */
  async finishLogin(tenant: string, serverName: string, callbackParams: URLSearchParams): Promise<void> {
    const { login, pool } = this.#loginOf(tenant, serverName);
    await login.finish(callbackParams);
    await pool.context.bearer?.reload();
    for (const link of pool.links) link.tools.invalidate(false);
    // The first try may be one that began without the token.
    await within(SLOW_TRY_MS, Promise.all(pool.links.map((link) => link.connect().then(() => link.connect()))));
  }

  /** Throws unless the server takes this credential of a user's. */
  async tryCredential({ tenant, server, person }: Owner, credential: Credential): Promise<void> {
    const userPools = this.#poolOf(server, tenant);
    if (!(userPools instanceof UserPools)) throw new Conflict("settings_changed", "the server's settings have changed");
    await tryCredential(userPools.context, person, credential);
  }

  /** Opens a user's connection ahead of their first call, so that what the server lists is there to be reviewed. */
  async openFor({ tenant, server, person }: Owner): Promise<void> {
    const userPools = this.#poolOf(server, tenant);
    if (userPools instanceof UserPools) await userPools.enter(person);
  }

  /** Ends every child and session now. Requests in flight are `lost`. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const pool of everyPoolIn(this.#servers)) if (pool instanceof UserPools) pool.retire();
    this.#servers = new Map();
    clearInterval(this.#sweeper);
    const closing = [...this.#pools].map((pool) => pool.close());
    for (const listening of this.#listenings) listening.close();
    await Promise.all(closing);
  }

  #poolOf(server: UpstreamSettings, tenant: string): Pool | UserPools | undefined {
    const configured = this.#servers.get(server.name);
    return configured && connectsAlike(configured.server, server) ? configured.pools.get(tenant) : undefined;
  }

  #loginOf(tenant: string, serverName: string): { login: Login; pool: Pool } {
    const pool = this.#servers.get(serverName)?.pools.get(tenant);
    if (!pool) throw new NotFound("unknown_server", "no such server is configured for this tenant");
    if (pool instanceof UserPools) {
      const where = pool.context.server.perUser.link;
      throw new Conflict("login_not_configured", `each user connects their own account to ${serverName}, at ${where}`);
    }
    const { login } = pool.context;
    if (!login)
      throw new Conflict(
        "login_not_configured",
        `${serverName} takes no login: that needs a \`url\`, with no Authorization header or client_credentials`,
      );
    return { login, pool };
  }

  #open(server: UpstreamSettings, tenant: string, protocol: KnownProtocol, limits: Limits): Pool | UserPools {
    const { accounts, tokens, idleMs = IDLE_MS } = this.#deps;
    const logger = this.#deps.log.child({ server: server.name, tenant });
    const shared = {
      secrets: this.#secrets,
      arrivals: this.arrivals,
      limits: () => this.#limits ?? limits,
      idleMs,
      onConnected: () => this.#moveListeners(),
      onCatalog: (link: Link) => this.onCatalog(link),
    };
    if (isPerUser(server)) {
      const onPool = (pool: Pool): void => void (this.#closed ? pool.close() : this.#pools.add(pool));
      return new UserPools({ server, tenant, accounts, logger, onPool, ...shared });
    }
    const log = new ServerLog(logger, server, tenant, this.#secrets);
    const pool = new Pool({ server, protocol, log, ...shared, ...credentialsFor(server, tenant, tokens, log) });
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
    for (const pool of everyPoolIn(this.#servers)) if (pool instanceof UserPools) pool.sweep();
    for (const pool of this.#pools) {
      pool.sweep();
      if (pool.finished) this.#pools.delete(pool);
    }
  }
}

function everyPoolIn(servers: ReadonlyMap<string, Configured>): (Pool | UserPools)[] {
  return [...servers.values()].flatMap(({ pools }) => [...pools.values()]);
}

const NOT_OF_CONNECTIONS = new Set(
  "trust export strictExport written identity timeout rateLimit contracts checkOutputSchema tenants".split(" "),
);

function connectsAlike(one: UpstreamSettings, other: UpstreamSettings): boolean {
  return one === other || fingerprintOf(one) === fingerprintOf(other);
}

/** Every setting but those that no connection depends on. A setting added later restarts its server by default. */
function fingerprintOf(server: UpstreamSettings): string {
  return JSON.stringify(
    Object.entries(server).filter(([name, value]) => value !== undefined && !NOT_OF_CONNECTIONS.has(name)),
  );
}
