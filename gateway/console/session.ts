/**
 * Console sessions. They live in the database, so any replica serves them and signing out ends them everywhere.
 *
 * To sign in someone whom another party has vouched for, declare a page (page.ts) that is open to `anyone`, and end
 * its handler with:
 *
 *     return signIn(visit, { name, tenant, groups, admin, method: "oidc" }, { next, life });
 *
 * The answer sets the cookie and redirects to `next`, a path inside the console; any other value leads to the inbox.
 * The approver is kept as given, encrypted, for `life` milliseconds or 12 hours, whichever is less. Only the methods
 * `token` and `link`, and an approver with a `signOn`, are checked against the config again on each request.
 * A vote counts only if `Rulebook.findPerson` finds its approver as well.
 */
import type { Approver } from "../../sdk/authority/authority.ts";
import { endPass, holderOf, issuePass } from "../auth/passes.ts";
import type { Relay } from "../relay/relay.ts";
import type { Arrival, Redirect } from "./page.ts";

export interface Session {
  readonly approver: Approver;
  /** Every form of this session carries it. */
  readonly csrf: string;
}

const LONGEST = 12 * 3_600_000;

export async function signIn(
  arrival: Arrival,
  approver: Approver,
  { next = "", life = LONGEST }: { readonly next?: string | undefined; readonly life?: number } = {},
): Promise<Redirect> {
  const { relay } = arrival;
  await endSession(arrival);
  const lasts = Math.min(life, LONGEST);
  const secret = await issuePass(relay, "session", approver, lasts);
  relay.log.info({ approver: approver.name, tenant: approver.tenant, method: approver.method }, "signed in");
  const isInside = /^[a-z][\w/-]*(\?[\x21-\x7e]*)?$/.test(next);
  return { redirect: isInside ? next : "", cookies: [cookie(arrival, cookieName(relay), secret, lasts)] };
}

export async function signOut(arrival: Arrival): Promise<Redirect> {
  await endSession(arrival);
  return { redirect: "sign-in", cookies: [cookie(arrival, cookieName(arrival.relay), "", 0)] };
}

export async function sessionOf(arrival: Arrival): Promise<Session | undefined> {
  const { relay } = arrival;
  const secret = readCookie(arrival, cookieName(relay));
  const approver = secret && (await holderOf(relay, "session", secret));
  return approver ? { approver, csrf: relay.authority.keyring.vault.keyedHash("console csrf", secret) } : undefined;
}

async function endSession(arrival: Arrival): Promise<void> {
  const secret = readCookie(arrival, cookieName(arrival.relay));
  if (secret) await endPass(arrival.relay, "session", secret);
}

/** Browsers do not keep cookies apart by port, so two gateways on one host need two names. */
function cookieName({ authority }: Relay): string {
  return `onceover_${authority.keyring.vault.keyedHash("console cookie", "").slice(0, 8)}`;
}

/** A Set-Cookie value. Lax, so that a link in a chat message opens signed in; no GET changes anything. */
export function cookie({ base, secure }: Arrival, name: string, value: string, life: number): string {
  const attributes = `Path=${base.slice(0, -1)}; Max-Age=${Math.floor(life / 1000)}; HttpOnly; SameSite=Lax`;
  return `${name}=${value}; ${attributes}${secure ? "; Secure" : ""}`;
}

export function readCookie({ headers }: Arrival, name: string): string | undefined {
  const pairs = headers.cookie?.split(";").map((pair) => pair.trim());
  return pairs?.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1);
}
