/**
 * A person who has signed on to manage their own accounts. It is no approver's session, and no token leads to one.
 * It is short, and is all in its sealed cookie, so any replica serves it.
 */
import { randomBytes } from "node:crypto";
import type { SsoSettings } from "../config/sso.ts";
import type { Relay } from "../relay/relay.ts";
import { whoIs, type Claims } from "./claims.ts";

export const USER_SESSION_LIFE = 20 * 60_000;

export interface UserSession {
  readonly id: string;
  readonly tenant: string;
  /** The value of the person claim. */
  readonly person: string;
  readonly expires: number;
}

/** Gives the cookie's value. Throws Forbidden. */
export function startUserSession({ authority }: Relay, sso: SsoSettings, claims: Claims): string {
  const { tenant, value: person } = whoIs(sso, claims);
  const expires = authority.store.clock.now() + USER_SESSION_LIFE;
  const session: UserSession = { id: randomBytes(32).toString("base64url"), tenant, person, expires };
  return authority.keyring.vault.seal(labelOf(sso), JSON.stringify(session)).toString("base64url");
}

export function openUserSession({ authority, settings: { sso } }: Relay, sealed = ""): UserSession | undefined {
  const text = sso?.approvers && authority.keyring.vault.open(labelOf(sso), Buffer.from(sealed, "base64url"));
  const session = text === undefined ? undefined : (JSON.parse(text) as UserSession);
  return session && session.expires > authority.store.clock.now() && sso?.tenants.includes(session.tenant)
    ? session
    : undefined;
}

/** Each form and link of the session that changes something carries this. */
export function proofOf({ authority }: Relay, { id }: UserSession): string {
  return authority.keyring.vault.keyedHash("user csrf", id);
}

function labelOf({ issuer, claims }: SsoSettings): string {
  return `user session ${JSON.stringify([issuer, claims.person, claims.tenant])}`;
}
