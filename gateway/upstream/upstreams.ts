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
import { statusOf, statusOfUsers, type UpstreamStatus } from "./status.ts";
import { isPerUser, type Accounts, type Credential, type Owner, type PerUserServer } from "./users/accounts.ts";
import type { Surroundings } from "./users/lodging.ts";
import { Lodgings } from "./users/lodgings.ts";
import { tryCredential } from "./users/trial.ts";
import { UserConnection } from "./users/user-connection.ts";
import { within } from "./waiting.ts";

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
  readonly fingerprint: string;
  readonly traits: Traits;
  /** By tenant. A server with per-user credentials has no pool that a tenant's clients could share. */
  readonly pools: Map<string, Pool | Lodgings>;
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
    const kept = new Set<Pool | Lodgings>();
    this.#servers = new Map();
    for (const server of servers) {
      const fingerprint = fingerprintOf(server);
      const known = before.get(server.name);
      const same = known?.fingerprint === fingerprint ? known : undefined;
      const traits = same?.traits ?? {};
      const pools = new Map<string, Pool | Lodgings>();
      for (const tenant of new Set(server.tenants)) {
        const pool =
          same?.pools.get(tenant) ??
          (isPerUser(server)
            ? this.#openLodgings(server, tenant, limits)
            : this.#openPool(server, tenant, traits, limits));
        pools.set(tenant, pool);
        kept.add(pool);
      }
      this.#servers.set(server.name, { fingerprint, traits, pools });
    }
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
    return pool instanceof Lodgings ? new UserConnection(server, client, pool) : new Connection(server, client, pool);
  }

  /** The tenant's open connections to the server, if it is still configured so. */
  links(server: UpstreamSettings, tenant: string): Link[] {
    return this.#poolOf(server, tenant)?.links ?? [];
  }

  listen(serverName: string, client: Client, listener: Listener): Listening {
    const listening: Listening = new Listening(
      client,
      listener,
      () => {
        const pool = this.#servers.get(serverName)?.pools.get(client.tenant);
        return pool instanceof Lodgings ? pool.poolOf(client.user) : pool;
      },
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
      return pool ? [pool instanceof Lodgings ? statusOfUsers(pool) : statusOf(pool)] : [];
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

  /** Throws unless the server takes this credential of a user's. */
  async tryCredential({ tenant, server, person }: Owner, credential: Credential): Promise<void> {
    const lodgings = this.#poolOf(server, tenant);
    if (!(lodgings instanceof Lodgings)) throw new Conflict("settings_changed", "the server's settings have changed");
    await tryCredential(lodgings.context, person, credential);
  }

  /** Opens a user's connection ahead of their first call, so that what the server lists is there to be reviewed. */
  async openFor({ tenant, server, person }: Owner): Promise<void> {
    const lodgings = this.#poolOf(server, tenant);
    if (lodgings instanceof Lodgings) await lodgings.enter(person);
  }

  /** Ends every child and session now. Requests in flight are `lost`. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const pool of everyPoolIn(this.#servers)) if (pool instanceof Lodgings) pool.retire();
    this.#servers = new Map();
    clearInterval(this.#sweeper);
    const closing = [...this.#pools].map((pool) => pool.close());
    for (const listening of this.#listenings) listening.close();
    await Promise.all(closing);
  }

  #poolOf(server: UpstreamSettings, tenant: string): Pool | Lodgings | undefined {
    const configured = this.#servers.get(server.name);
    return configured?.fingerprint === fingerprintOf(server) ? configured.pools.get(tenant) : undefined;
  }

  #loginOf(tenant: string, serverName: string): { login: Login; pool: Pool } {
    const pool = this.#servers.get(serverName)?.pools.get(tenant);
    if (!pool) throw new NotFound("unknown_server", "no such server is configured for this tenant");
    if (pool instanceof Lodgings) {
      const where = pool.context.server.perUser.link;
      throw new Conflict("login_not_configured", `each user connects their own account to ${serverName}, at ${where}`);
    }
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
      ...this.#surroundings(limits),
      ...credentialsFor(server, tenant, this.#deps.tokens, log),
    });
    this.#pools.add(pool);
    return pool;
  }

  #openLodgings(server: PerUserServer, tenant: string, limits: Limits): Lodgings {
    const { log, accounts } = this.#deps;
    const logger = log.child({ server: server.name, tenant });
    const onPool = (pool: Pool): void => void (this.#closed ? pool.close() : this.#pools.add(pool));
    return new Lodgings({ server, tenant, accounts, logger, onPool, ...this.#surroundings(limits) });
  }

  #surroundings(limits: Limits): Omit<Surroundings, "logger"> {
    return {
      secrets: this.#secrets,
      limits: () => this.#limits ?? limits,
      idleMs: this.#deps.idleMs ?? IDLE_MS,
      onConnected: () => this.#moveListeners(),
      onCatalog: (link) => this.onCatalog(link),
    };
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
    for (const pool of everyPoolIn(this.#servers)) if (pool instanceof Lodgings) pool.sweep();
    for (const pool of this.#pools) {
      pool.sweep();
      if (pool.finished) this.#pools.delete(pool);
    }
  }
}

function everyPoolIn(servers: ReadonlyMap<string, Configured>): (Pool | Lodgings)[] {
  return [...servers.values()].flatMap(({ pools }) => [...pools.values()]);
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
