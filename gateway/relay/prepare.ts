import { targetOf, type CallKind } from "../../sdk/binding/call-kind.ts";
import { keyOf, type BoundCall, type Findings } from "../../sdk/core/call.ts";
import { ACCOUNT, ACCOUNT_ID, ON_BEHALF_OF } from "../../sdk/policy/acts-for.ts";
import { STORE_UNAVAILABLE, type Reason } from "../../sdk/policy/reasons.ts";
import { InvalidArguments, StoreUnavailable } from "../../sdk/errors.ts";
import { bindAnySize } from "../../sdk/features/bind-any-size.ts";
import type { BlockDetails, NotSent } from "../../sdk/features/blocks.ts";
import { RawJson, writeJson } from "../../sdk/json/raw-json.ts";
import type { CallColumns } from "../../sdk/store/rows.ts";
import { isStillKnown } from "../config/people.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import { misspeltContract } from "../contracts/unmatched.ts";
import { markerWarnings } from "../secrets/marker.ts";
import { META_ATTRIBUTE, metaToBind } from "./forwarded-meta.ts";
import type { Peer } from "./peer.ts";
import type { Read } from "./read-target.ts";
import type { Relay } from "./relay.ts";
import { findTarget, type FindTool, type Target } from "./target.ts";
import { asContractSays, breachOf } from "./under-contract.ts";

/** A call as it was asked for. */
export interface CallRequest {
  /** The server's configured name. */
  readonly server: string;
  /** `tool` by default. A resource's one argument is its `uri`. */
  readonly kind?: CallKind | undefined;
  /** The tool's name as the caller gave it, or the server's own for a prompt. */
  readonly tool: string;
  /** Where that is not the upstream's own name. */
  readonly findTool?: FindTool | undefined;
  readonly argumentsJson: string;
  readonly sessionId: string | null;
  readonly roots: RawJson | undefined;
  /** The request's whole `_meta`. */
  readonly meta?: RawJson | undefined;
  /** When it is bound again: its last binding. Large arguments are not read twice, so a fresh binding is used at once. */
  readonly earlier?: BoundCall | undefined;
}

export interface Prepared {
  readonly target: Target;
  readonly call: BoundCall;
  readonly roots: RawJson | undefined;
}

/** Every way in binds a relayed call here. With `needsNewList`, it can be sent only if the server lists its tools now. */
export async function prepare(
  relay: Relay,
  peer: Peer,
  request: CallRequest,
  needsNewList: boolean,
): Promise<Prepared | Reason> {
  const { tenant: tenantId, name: principalId } = peer.agent;
  const { sessionId, roots, findTool = ({ tools }) => tools.get(request.tool) } = request;
  const wanted = { server: request.server, roots, findTool, read: readIn(request) };
  const target = await findTarget(relay, peer, wanted, needsNewList);
  if ("code" in target) return target;
  const { account, server } = target.connection;
  try {
    const attributesJson = writeJson({
      roots,
      [ON_BEHALF_OF]: peer.agent.actsFor,
      [ACCOUNT]: account?.name,
      [ACCOUNT_ID]: account?.id,
      [META_ATTRIBUTE]: metaToBind(server, request.meta),
    });
    const caller = { tenantId, principalId, sessionId, attributesJson };
    const { argumentsJson, earlier } = request;
    const { nesting } = relay.settings.limits;
    const call = await bindAnySize(target.server, target.tool, caller, argumentsJson, nesting, earlier);
    const findings = await findingsOf(relay, server, call, earlier);
    const isDisconnected = needsNewList && (await peer.agent.connection?.isInForce()) === false;
    if (isDisconnected || !isStillKnown(relay.settings, peer.agent)) {
      return { code: "policy_denied", message: "This agent's credential was withdrawn while the call waited." };
    }
    const misspelt = misspeltContract(server, target.catalog.tools, call.tool.name);
    const withheld = misspelt ? [...target.reasons, misspelt] : target.reasons;
    const unsendable = target.unavailable && asContractSays(server, call.tool.name, target.unavailable);
    return { target, call: { ...call, ...findings, withheld, unsendable }, roots };
  } catch (error) {
    if (error instanceof StoreUnavailable) return STORE_UNAVAILABLE;
    if (!(error instanceof InvalidArguments)) throw error;
    return { code: "invalid_arguments", message: `${error.message}.` };
  }
}

function readIn({ kind = "tool", tool, argumentsJson }: CallRequest): Read | undefined {
  if (kind === "tool") return undefined;
  return { kind, name: kind === "prompt" ? tool : (RawJson.trusted(argumentsJson).get("uri")?.asString() ?? "") };
}

/** How to ask again for the call of a stored row. */
export function askedAs({ server, tool }: CallColumns): Pick<CallRequest, "server" | "kind" | "tool"> {
  const { kind, name } = targetOf(tool);
  return { server, kind, tool: name };
}

/** What a call's text and its server's settings show, with no connection to the server. */
export async function findingsOf(
  relay: Relay,
  server: UpstreamSettings,
  call: BoundCall,
  earlier?: BoundCall,
): Promise<Findings> {
  return {
    warnings: earlier ? earlier.warnings : await markerWarnings(call.argumentsJson),
    contractBreach: breachOf(relay, server, call),
    schemaIsPinned: true,
  };
}

/** Certifies the block of a call that could not be bound. */
export function refuseUnbound(
  relay: Relay,
  { agent }: Pick<Peer, "agent">,
  request: Pick<CallRequest, "server" | "kind" | "tool">,
  reason: Reason,
  details?: BlockDetails,
): Promise<NotSent> {
  const known = relay.settings.servers.get(request.server);
  const server = known?.tenants.includes(agent.tenant) ? known.identity : request.server;
  const attempt = {
    tenantId: agent.tenant,
    principalId: agent.name,
    personKey: agent.actsFor && keyOf(agent.actsFor),
    server,
    serverName: known?.name,
    kind: request.kind,
    tool: request.tool,
  };
  return relay.calls.certifyUnbound(attempt, reason, details);
}
