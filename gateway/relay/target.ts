/** From the names in a request to the server, the tool and the connection that a call is bound to. */
import { kindOf } from "../../sdk/binding/call-kind.ts";
import type { BoundServer, BoundTool } from "../../sdk/core/call.ts";
import { STORE_UNAVAILABLE, type Reason } from "../../sdk/policy/reasons.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import type { RawJson } from "../../sdk/json/raw-json.ts";
import { findAgent } from "../config/people.ts";
import type { AgentSettings, UpstreamSettings } from "../config/settings.ts";
import { admit, SERVER_WITHHELD, type ToolAccess } from "../trust/admit.ts";
import { isSameTool, type Catalog, type Tool } from "../upstream/catalog.ts";
import type { Connection } from "../upstream/connection.ts";
import { RELIST_MS } from "../upstream/tool-list.ts";
import { clientOf, type Peer } from "./peer.ts";
import { findRead, unavailableBecause, type Read } from "./read-target.ts";
import type { Relay } from "./relay.ts";

/** `definition` is what the server lists now. Unless there are reasons to withhold it, it says the same as `pinned`. */
export interface Target extends ToolAccess {
  readonly connection: Connection;
  readonly catalog: Catalog;
  readonly definition: Tool;
  readonly server: BoundServer;
  readonly tool: BoundTool;
  /** Why the server cannot be reached, when this is only the last that was known of it. */
  readonly unavailable: Reason | undefined;
}

/** Finds a tool in a catalog by the name that the caller knows it under. */
export type FindTool = (catalog: Catalog) => Tool | undefined;

interface Wanted {
  readonly server: string;
  readonly findTool: FindTool;
  /** In place of a tool. */
  readonly read?: Read | undefined;
  readonly roots: RawJson | undefined;
}

const UNKNOWN_SERVER: Reason = { code: "unknown_server", message: "This agent has no server of that name." };
const UNKNOWN_TOOL: Reason = { code: "unknown_tool", message: "The server has no tool of that name." };

/** The relayed server of that name, if it serves this agent's tenant. */
export function serverFor({ settings }: Relay, agent: AgentSettings, name: string): UpstreamSettings | undefined {
  const server = settings.servers.get(name);
  return server && server.type !== "external" && server.tenants.includes(agent.tenant) ? server : undefined;
}

/**
 * With `relist`, the server's tools and its pin are read first, so that a change that nobody announced is seen. With
 * `needsNewList`, a server that gives no new list is unavailable: an approval is never spent on an old one.
 */
export async function findTarget(
  relay: Relay,
  peer: Peer,
  wanted: Wanted,
  needsNewList: boolean,
  relist = needsNewList,
): Promise<Target | Reason> {
  const settings = serverFor(relay, peer.agent, wanted.server);
  if (!settings) return UNKNOWN_SERVER;
  const connection = relay.upstreams.connection(settings, clientOf(peer, wanted.roots));
  const tracker = relay.trust.of(settings, peer.agent.tenant);
  // A server that is busy with another call gets as long for the list as it would have had for this call.
  const waitMs = needsNewList ? Math.max(settings.timeout, RELIST_MS) : RELIST_MS;
  const [listProblem, refreshed] = relist
    ? await Promise.all([connection.relist(waitMs), succeeds(tracker.pins.refresh())])
    : [];
  const readiness = await connection.ready();
  if (connection.refusal) return connection.refusal;
  const cause = (needsNewList ? listProblem : undefined) ?? (readiness.ok ? undefined : readiness.cause);
  const unavailable = cause === undefined ? undefined : unavailableBecause(cause);
  const { catalog, link } = connection;
  if (link) tracker.notice(link);
  // What this connection has listed is on the record before any call goes by it.
  if (refreshed === false || (!tracker.pins.settled && !(await succeeds(tracker.pins.flush()))))
    return STORE_UNAVAILABLE;
  const agent = findAgent(relay.settings, peer.agent.tenant, peer.agent.name) ?? peer.agent;
  const server = tracker.bound;

  if (wanted.read) {
    const found = await findRead(tracker, connection, agent, wanted.read, unavailable);
    if ("code" in found) return found;
    if (!tracker.pins.settled && !(await succeeds(tracker.pins.flush()))) return STORE_UNAVAILABLE;
    const reasons = found.reasons();
    if (!relist && reasons.length > 0) return findTarget(relay, peer, wanted, false, true);
    return { ...found, connection, server, unavailable, pinned: undefined, reasons };
  }

  const definition = catalog && wanted.findTool(catalog);
  if (!catalog || !definition) {
    if (unavailable) return unavailable;
    if (!relist) return findTarget(relay, peer, wanted, false, true);
    if (!tracker.trusts(link)) return SERVER_WITHHELD;
    return catalog?.toolsError === undefined ? UNKNOWN_TOOL : unavailableBecause(catalog.toolsError);
  }
  if (!definition.bound)
    return { code: "unknown_tool", message: "This tool's name is reserved, or its definition is not strict JSON." };
  const access = admit(tracker, link, agent, definition);
  // An admin may have pinned or promoted it a moment ago, through another replica.
  if (!relist && access.reasons.some(({ code }) => code === "review_required"))
    return findTarget(relay, peer, wanted, false, true);
  // The server may list its sets in another order by now, and an approval is tied to the text that was pinned.
  const tool = access.pinned?.bound ?? definition.bound;
  return { connection, catalog, definition, server, tool, unavailable, ...access };
}

async function succeeds(work: Promise<void>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    if (error instanceof StoreUnavailable) return false;
    throw error;
  }
}

/** Whether the connection still lists the tool as it was bound. */
export function isCurrent({ connection, definition, tool }: Target): boolean {
  if (kindOf(tool.name) !== "tool") return true;
  const now = connection.catalog?.tools.get(tool.name);
  return now !== undefined && (now.bound?.digest === tool.digest || isSameTool(now.definition, definition.definition));
}
