import type { ToolsRoom } from "../builtin-tools/tools.ts";
import type { AgentSettings, UpstreamSettings } from "../config/settings.ts";
import type { Relay } from "../relay/relay.ts";
import { serverFor } from "../relay/target.ts";

/** A URL as one agent sees it: every server of its tenant, or just one. */
export interface Endpoint {
  readonly relay: Relay;
  readonly builtinTools: ToolsRoom;
  readonly agent: AgentSettings;
  /** The one server of `/mcp/<server>`. */
  readonly only: string | undefined;
}

export function serversOf({ relay, agent, only }: Endpoint): UpstreamSettings[] {
  const names = only === undefined ? [...relay.settings.servers.keys()] : [only];
  return names.flatMap((name) => serverFor(relay, agent, name) ?? []);
}

/**
 * Text that a client holds for the gateway, so that any replica can take it up after any restart. It is encrypted,
 * and opens only for the same purpose, agent, person and endpoint.
 */
export function seal(endpoint: Endpoint, purpose: string, text: string): string {
  return endpoint.relay.vault.seal(sealNameOf(endpoint, purpose), text).toString("base64url");
}

export function unseal(endpoint: Endpoint, purpose: string, sealed: string): string | undefined {
  const bytes = Buffer.from(sealed, "base64url");
  if (bytes.toString("base64url") !== sealed) return undefined;
  return endpoint.relay.vault.open(sealNameOf(endpoint, purpose), bytes);
}

function sealNameOf({ agent, only }: Endpoint, purpose: string): string {
  const person = agent.actsFor === undefined ? [] : [agent.actsFor];
  return `${purpose} ${JSON.stringify([agent.tenant, agent.name, only ?? null, ...person])}`;
}
