import { createHash, randomBytes } from "node:crypto";
import { Conflict } from "../../../sdk/errors.ts";
import type { HttpServer, OAuthSettings } from "../../config/settings.ts";
import { accessOf, type Access } from "./access.ts";
import type { Authorization, Registration } from "./authorization-server.ts";
import { OAuthFailed } from "./oauth-failed.ts";
import type { TokenStore } from "./token-store.ts";

const PENDING_MS = 600_000;
/** After these, the refresh token will never work again. */
const FINAL_REFUSALS = new Set<string | undefined>(["invalid_grant", "invalid_client", "unauthorized_client"]);

interface Pending extends Authorization {
  readonly stateSha256: string;
  readonly expiresAt: number;
}

interface Granted extends Registration {
  readonly access: Access;
  readonly refreshToken: string | undefined;
}

/** One tenant's authorization-code login to one server, kept in the store so that all replicas share it. */
export class Login {
  readonly #server: HttpServer;
  readonly #oauth: OAuthSettings;
  readonly #tenant: string;
  readonly #store: TokenStore;
  readonly #hide: (secret: string) => void;
  readonly #grantedKey: string;
  readonly #pendingKey: string;

  constructor(
    server: HttpServer,
    oauth: OAuthSettings,
    tenant: string,
    store: TokenStore,
    hide: (secret: string) => void,
  ) {
    this.#server = server;
    this.#oauth = oauth;
    this.#tenant = tenant;
    this.#store = store;
    this.#hide = hide;
    // A token must not follow the name to another address. The address is hashed because it may hold a secret.
    const where = sha256(JSON.stringify([server.url, oauth.issuer ?? null, oauth.clientId ?? null]));
    this.#grantedKey = `token:${server.name}:${where}`;
    this.#pendingKey = `login:${server.name}:${where}`;
  }

  /** Replaces any login that was begun and not finished. */
  async begin(redirectUri: string): Promise<{ url: string; state: string }> {
    const { authorize, discover } = await import("./authorization-server.ts");
    const state = randomBytes(32).toString("base64url");
    const issuer = await discover(this.#server, this.#oauth);
    const { url, authorization } = await authorize(issuer, this.#oauth, redirectUri, state);
    const pending: Pending = { ...authorization, stateSha256: sha256(state), expiresAt: Date.now() + PENDING_MS };
    await this.#store.update(this.#tenant, this.#pendingKey, async () => JSON.stringify(pending));
    return { url, state };
  }

  async finish(callback: URLSearchParams): Promise<void> {
    const pending = await this.#takePending(callback.get("state") ?? "");
    const code = callback.get("code");
    if (!code || callback.has("error")) {
      const error = /^[a-z_]{1,40}$/.exec(callback.get("error") ?? "")?.[0] ?? "no code came back";
      throw new OAuthFailed(`the login was not granted: ${error}`);
    }
    const { redeem } = await import("./authorization-server.ts");
    const tokens = await redeem(pending, code, callback.get("iss") ?? undefined);
    const { issuer, client } = pending;
    const granted: Granted = { issuer, client, access: accessOf(tokens), refreshToken: tokens.refresh_token };
    await this.#store.update(this.#tenant, this.#grantedKey, async () => JSON.stringify(granted));
  }

  async access(rejected: string | undefined): Promise<Access> {
    const serves = ({ access }: Granted): boolean => access.token !== rejected && Date.now() < access.renewAt;
    let stored = await this.#store.load(this.#tenant, this.#grantedKey);
    if (stored !== undefined && !serves(readGranted(stored))) {
      stored = await this.#store.update(this.#tenant, this.#grantedKey, async (current) => {
        // Another replica may have refreshed it while this one waited for its turn.
        if (current === undefined || serves(readGranted(current))) return current;
        const granted = await this.#refresh(readGranted(current), rejected);
        return granted && JSON.stringify(granted);
      });
    }
    if (stored !== undefined) {
      const { access, refreshToken, client } = readGranted(stored);
      for (const secret of [refreshToken, client.client_secret]) if (secret) this.#hide(secret);
      return access;
    }
    throw new OAuthFailed(`the server needs a login: run \`onceover servers login ${this.#server.name}\``);
  }

  /** Undefined means that only a new login helps. */
  async #refresh(granted: Granted, rejected: string | undefined): Promise<Granted | undefined> {
    const { access, refreshToken, issuer } = granted;
    if (refreshToken === undefined)
      return access.token !== rejected && Date.now() < access.expiresAt ? granted : undefined;
    const { refresh } = await import("./authorization-server.ts");
    // The config's secret may have been rotated since the login.
    const { clientId, clientSecret } = this.#oauth;
    const client = clientId === undefined ? granted.client : { client_id: clientId, client_secret: clientSecret };
    try {
      const tokens = await refresh({ issuer, client }, refreshToken);
      return { issuer, client, access: accessOf(tokens), refreshToken: tokens.refresh_token };
    } catch (error) {
      const refusal = error instanceof OAuthFailed ? error.refusal : undefined;
      // A wrong secret in the config can be put right, and must not cost the login.
      if (clientId === undefined ? FINAL_REFUSALS.has(refusal) : refusal === "invalid_grant") return undefined;
      throw error;
    }
  }

  /** A state works once. A wrong one leaves the real login waiting. */
  async #takePending(state: string): Promise<Pending> {
    let taken: Pending | undefined;
    await this.#store.update(this.#tenant, this.#pendingKey, async (current) => {
      const pending = current === undefined ? undefined : (JSON.parse(current) as Pending);
      taken = pending?.stateSha256 === sha256(state) ? pending : undefined;
      return taken ? undefined : current;
    });
    if (taken && Date.now() < taken.expiresAt) return taken;
    throw new Conflict("login_not_pending", "no login with this state is waiting: begin the login again");
  }
}

function readGranted(stored: string): Granted {
  return JSON.parse(stored) as Granted;
}

function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}
