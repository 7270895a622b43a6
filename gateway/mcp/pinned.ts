/** What of a server's own words reaches a client: only what is pinned, and as it was pinned. */
import type { Reason } from "../../sdk/authority/decision.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import { within } from "../../sdk/within.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import { clientOf, rootsFor, type Peer } from "../relay/peer.ts";
import { admit, SERVER_WITHHELD, WITHHELD } from "../trust/admit.ts";
import type { Watch } from "../trust/watch.ts";
import type { Catalog, Tool } from "../upstream/catalog.ts";
import type { Connection } from "../upstream/connection.ts";
import type { Listener } from "../upstream/exchange.ts";
import { errorAnswer } from "../upstream/message.ts";
import { ERROR } from "../upstream/wire.ts";
import type { Endpoint } from "./endpoint.ts";
import { OWN_ERROR, RpcError } from "./rpc.ts";

/** While the database is away, lists go by the last pin that this replica read. */
const STORE_PATIENCE = 1000;
/** A first use may have to start the server once more. */
const RECORD_PATIENCE = 15_000;

function watchOf({ relay, agent }: Endpoint, server: UpstreamSettings): Watch {
  return relay.trust.of(server, agent.tenant);
}

async function caughtUp(endpoint: Endpoint, { server, link }: Pick<Connection, "server" | "link">): Promise<Watch> {
  const watch = watchOf(endpoint, server);
  if (link) watch.notice(link);
  const read = await within(STORE_PATIENCE, watch.ledger.refresh()).catch(() => "overdue");
  if (read !== "overdue" || watch.ledger.version < 0) await recorded(watch);
  return watch;
}

async function recorded({ ledger }: Watch): Promise<void> {
  if (!ledger.settled) await within(RECORD_PATIENCE, ledger.flush()).catch(() => {});
}

/** Whether anything of this server may be shown. */
export async function isTrusted(endpoint: Endpoint, connection: Connection): Promise<boolean> {
  return (await caughtUp(endpoint, connection)).trusts(connection.link);
}

export async function requireTrusted(endpoint: Endpoint, peer: Peer, server: UpstreamSettings): Promise<void> {
  const connection = await connectionOf(endpoint, peer, server);
  if (connection.catalog && !(await isTrusted(endpoint, connection))) throw withheld(SERVER_WITHHELD);
}

export function withheld({ code, message }: Reason): RpcError {
  return new RpcError(OWN_ERROR.denied, `ONCEOVER BLOCKED reason_codes=${code}\n${message}`, { reason_codes: [code] });
}

/** Roots are left out where a server hears them with each request, since they then make no other connection. */
export async function connectionOf({ relay }: Endpoint, peer: Peer, server: UpstreamSettings): Promise<Connection> {
  const bare = relay.upstreams.connection(server, clientOf(peer));
  const roots = bare.catalog?.era === "modern" ? undefined : await rootsFor(server, peer);
  const connection = roots ? relay.upstreams.connection(server, clientOf(peer, roots)) : bare;
  await connection.ready();
  if (connection.refusal) throw withheld(connection.refusal);
  return connection;
}

export async function pinnedTools(endpoint: Endpoint, connection: Connection): Promise<Tool[]> {
  const watch = await caughtUp(endpoint, connection);
  const admitted = () =>
    [...(connection.catalog?.tools.values() ?? [])].map((tool) => admit(watch, connection.link, endpoint.agent, tool));
  // A list that differs from the pin may only be older than it.
  if (watch.trusts(connection.link) && admitted().some(({ pinned }) => !pinned)) {
    await connection.relist();
    await recorded(watch);
  }
  return admitted().flatMap(({ pinned, objections }) => (pinned && objections.length === 0 ? [pinned] : []));
}

/** What a user with no connection yet is listed, so that a call can be made, and be told where to connect. */
export async function toolsOnRecord(endpoint: Endpoint, server: UpstreamSettings): Promise<Tool[]> {
  if (!server.perUser || endpoint.agent.oauth?.user === undefined) return [];
  const watch = await caughtUp(endpoint, { server, link: undefined });
  const pinned = watch.ledger.record.pin?.definitions.filter(({ kind, profile }) => kind === "tool" && !profile) ?? [];
  return [...new Map(pinned.map(({ name, text }) => [name, text]))]
    .map(([name, text]) => admit(watch, undefined, endpoint.agent, { name, definition: RawJson.trusted(text) }))
    .flatMap(({ pinned: tool, objections }) => (tool && objections.length === 0 ? [tool] : []));
}

export async function pinnedPrompts(endpoint: Endpoint, connection: Connection, items: RawJson[]): Promise<RawJson[]> {
  const watch = await caughtUp(endpoint, connection);
  const { link } = connection;
  const definitions = link ? watch.noticePrompts(link, items) : [];
  await recorded(watch);
  const served = watch.trusts(link) ? definitions.flatMap((definition) => watch.ledger.served(definition) ?? []) : [];
  return served.map(({ text }) => RawJson.trusted(text));
}

/** The server's prompts are listed first, so a change that it never announced is seen. */
export async function requirePinnedPrompt(
  endpoint: Endpoint,
  peer: Peer,
  server: UpstreamSettings,
  name: string,
): Promise<void> {
  const connection = await connectionOf(endpoint, peer, server);
  // With nothing known of the server, the request itself fails, and says why.
  if (!connection.catalog) return;
  const listed = await connection.list("prompts/list");
  if (listed.kind === "not_sent" || listed.kind === "lost")
    throw new RpcError(OWN_ERROR.unavailable, `The server is unavailable: ${listed.cause}.`);
  const named = (listed.kind === "items" ? listed.items : []).filter((item) => item.get("name")?.asString() === name);
  if (named.length === 0) {
    if (!(await isTrusted(endpoint, connection))) throw withheld(SERVER_WITHHELD);
    throw new RpcError(ERROR.invalidParams, `Unknown prompt: ${name.slice(0, 256)}`);
  }
  if ((await pinnedPrompts(endpoint, connection, named)).length < named.length) throw withheld(WITHHELD);
}

/** Undefined for a server that is withheld, or has not answered. */
export async function pinnedGreeting(endpoint: Endpoint, connection: Connection): Promise<Catalog | undefined> {
  const watch = await caughtUp(endpoint, connection);
  const { catalog, link } = connection;
  if (!catalog || !watch.trusts(link)) return undefined;
  const live = watch.reader.instructions(catalog);
  const pinned = live && watch.ledger.served(live);
  return { ...catalog, instructions: pinned && RawJson.trusted(pinned.text).asString() };
}

/** A withheld server gets no word to a client outside a request either. News that a list has changed carries none. */
export function whileTrusted(
  { relay, agent }: Endpoint,
  name: string,
  { onNotification, onRequest }: Listener,
): Listener {
  function isOpen(): boolean {
    const server = relay.settings.servers.get(name);
    if (!server || server.type === "external" || !server.tenants.includes(agent.tenant)) return false;
    return relay.trust.of(server, agent.tenant).trusts(undefined);
  }
  return {
    onNotification(method, params) {
      if (isOpen()) onNotification(method, params);
      else if (method.endsWith("/list_changed")) onNotification(method, undefined);
    },
    onRequest:
      onRequest &&
      (async (...asked) => (isOpen() ? onRequest(...asked) : errorAnswer(OWN_ERROR.denied, SERVER_WITHHELD.message))),
  };
}
