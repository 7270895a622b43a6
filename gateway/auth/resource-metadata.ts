/** RFC 9728: how a client that was turned away finds out where to get a token, and for what. */
import type { Settings } from "../config/settings.ts";
import { TokenRefused } from "./access-token.ts";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** The resource that a path belongs to, as a path. It is the same whether or not such a server exists. */
export function resourceOf(url: string): string {
  return /^\/(?:mcp|sse)(?:\/[\w-]{1,64})?(?=\/?(?:\?|$))/.exec(url)?.[0] ?? "";
}

/** Undefined where agents cannot use OAuth. */
export function metadataOf({ sso }: Settings, resource: string): object | undefined {
  if (!sso?.agents) return undefined;
  return {
    resource: sso.publicUrl + resource,
    resource_name: "Onceover",
    authorization_servers: [sso.issuer],
    bearer_methods_supported: ["header"],
    ...(sso.agents.scopes.length > 0 && { scopes_supported: sso.agents.scopes }),
  };
}

/** The WWW-Authenticate header for a request that `error` has ended. */
export function challengeFor({ sso }: Settings, url: string, error: unknown): string {
  const parameters = {
    realm: "onceover",
    error: error instanceof TokenRefused ? error.code : undefined,
    scope: sso?.agents?.scopes.join(" "),
    resource_metadata: sso?.agents && sso.publicUrl + METADATA_PATH + resourceOf(url),
  };
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `Bearer ${given.map(([name, value]) => `${name}="${value}"`).join(", ")}`;
}
