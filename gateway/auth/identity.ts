import type { Approver } from "../../sdk/authority/authority.ts";
import { sha256 } from "../../sdk/keys/sha256.ts";
import type { Scope } from "../../sdk/store/rows.ts";
import type { AgentSettings, Settings } from "../config/settings.ts";

/** Who is calling. The two roles have nothing in common, so an agent cannot be passed where an approver is needed. */
export type Identity =
  | { readonly role: "agent"; readonly agent: AgentSettings }
  | { readonly role: "approver"; readonly approver: Approver };

const directories = new WeakMap<Settings, ReadonlyMap<string, Identity>>();

/** Tokens are looked up by their hash, so the time that it takes says nothing about any of them. */
export function identify(settings: Settings, authorization: string | undefined): Identity | undefined {
  const token = /^Bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
  if (token === undefined) return undefined;
  let directory = directories.get(settings);
  if (!directory) directories.set(settings, (directory = directoryOf(settings)));
  return directory.get(sha256(token));
}

function directoryOf({ agents, approvers }: Settings): Map<string, Identity> {
  const directory = new Map<string, Identity>();
  for (const agent of agents.values()) directory.set(agent.tokenSha256, { role: "agent", agent });
  for (const { tokenSha256, ...person } of approvers.values()) {
    directory.set(tokenSha256, { role: "approver", approver: { ...person, method: "token" } });
  }
  return directory;
}

/** An approver sees the tenant, and an agent only what is its own. */
export function scopeOf(identity: Identity): Scope {
  if (identity.role === "approver") return { tenant: identity.approver.tenant };
  return { tenant: identity.agent.tenant, principal: identity.agent.name };
}
