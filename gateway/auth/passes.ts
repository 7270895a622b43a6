/** A pass is a random secret that stands for an approver: a console session, or a one-time link that starts one. */
import { randomBytes } from "node:crypto";
import type { Approver } from "../../sdk/authority/authority.ts";
import { messageOf } from "../../sdk/errors.ts";
import { deletePass, deletePassesOf, insertPass, readPass } from "../../sdk/store/console-passes.ts";
import type { ApproverSettings } from "../config/settings.ts";
import type { Relay } from "../relay/relay.ts";
import { signedOn } from "./signed-on.ts";

export type PassKind = "session" | "link";

interface Sealed {
  readonly approver: Approver;
  readonly credential: string | null;
  readonly expires: number;
}

/** These ways of signing in rest on an entry under `approvers`, and last only as long as it does. */
const CONFIGURED = new Set(["token", "link"]);

export async function issuePass(relay: Relay, kind: PassKind, approver: Approver, life: number): Promise<string> {
  const { store, keyring } = relay.authority;
  const secret = randomBytes(32).toString("base64url");
  const id = idOf(relay, kind, secret);
  const entry = relay.settings.approvers.get(approver.name);
  const credential = CONFIGURED.has(approver.method) ? (entry ? credentialOf(relay, entry) : "") : null;
  const expires = store.clock.now() + life;
  const body = keyring.vault.seal(`pass ${id}`, JSON.stringify({ approver, credential, expires } satisfies Sealed));
  await insertPass(store.database, { id, credential, body, expiresAt: new Date(expires) });
  return secret;
}

/** Who the pass stands for today. A configured approver has the groups and role that the config gives them now. */
export async function holderOf(relay: Relay, kind: PassKind, secret: string): Promise<Approver | undefined> {
  const { store, keyring } = relay.authority;
  const id = idOf(relay, kind, secret);
  const text = keyring.vault.open(`pass ${id}`, await readPass(store.database, id));
  if (text === undefined) return undefined;
  const { approver, credential, expires } = JSON.parse(text) as Sealed;
  if (expires <= store.clock.now()) return undefined;
  if (approver.signOn) return signedOn(relay.settings, approver.tenant, approver.name, approver.signOn);
  if (credential === null) return approver;
  const entry = relay.settings.approvers.get(approver.name);
  if (!entry || credentialOf(relay, entry) !== credential) return undefined;
  return { ...approver, groups: entry.groups, admin: entry.admin };
}

/** True for only one caller. */
export function endPass(relay: Relay, kind: PassKind, secret: string): Promise<boolean> {
  return deletePass(relay.authority.store.database, idOf(relay, kind, secret));
}

/** Deletes the passes of a token that a reload takes away, so that putting the token back does not revive them. */
export function endPassesOnReload(relay: Relay): void {
  const current = () => [...relay.settings.approvers.values()].map((entry) => credentialOf(relay, entry));
  let known = current();
  relay.reloads.add(() => {
    const before = known;
    known = current();
    const gone = before.filter((credential) => !known.includes(credential));
    if (gone.length === 0) return;
    deletePassesOf(relay.authority.store.database, gone).catch((error: unknown) =>
      relay.log.warn({ cause: messageOf(error) }, "the sessions of a removed token are refused, but were not deleted"),
    );
  });
}

function idOf({ authority }: Relay, kind: PassKind, secret: string): string {
  return authority.keyring.vault.keyedHash(`console ${kind}`, secret);
}

function credentialOf({ authority }: Relay, { name, tenant, tokenSha256 }: ApproverSettings): string {
  return authority.keyring.vault.keyedHash("console credential", JSON.stringify([name, tenant, tokenSha256]));
}
