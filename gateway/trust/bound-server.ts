/** A server as calls are bound to it. */
import { jcs } from "../../sdk/binding/canonical.ts";
import type { Json } from "../../sdk/binding/json.ts";
import { bindServer, type BoundServer } from "../../sdk/core/call.ts";
import type { Vault } from "../../sdk/keys/vault.ts";
import type { UpstreamSettings } from "../config/settings.ts";

/** The hash is keyed, because these settings hold secrets, which a plain hash would let anyone guess at offline. */
export function boundServer(vault: Vault, server: UpstreamSettings): BoundServer {
  return bindServer(server, vault.keyedHash("origin", jcs(landingOf(server))));
}

/** The settings that decide where a call lands, and as whom. */
function landingOf(server: UpstreamSettings): Json {
  if (server.type === "stdio") {
    const sandbox = server.sandbox && { sandbox: server.sandbox.written };
    return { ...sandbox, command: server.command, args: server.args, env: server.env, cwd: server.writtenCwd ?? null };
  }
  if (server.type === "sql") return { root: server.writtenRoot ?? null, databases: server.databases };
  const { url, headers, oauth } = server;
  const login = oauth ? [oauth.grant, oauth.issuer ?? null, oauth.clientId ?? null, oauth.scope ?? null] : null;
  return { url, headers, oauth: login };
}
