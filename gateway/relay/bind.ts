import { refuse } from "../../sdk/authority/block.ts";
import { ACCOUNT, ACCOUNT_ID, bindCall, ON_BEHALF_OF, type Call } from "../../sdk/authority/call.ts";
import type { Reason, Stopped } from "../../sdk/authority/decision.ts";
import { writeJson, type RawJson } from "../../sdk/binding/raw-json.ts";
import { InvalidArguments } from "../../sdk/errors.ts";
import { isStillKnown } from "../config/people.ts";
import type { Peer } from "./peer.ts";
import type { Relay } from "./relay.ts";
import { findTarget, type FindTool, type Target } from "./target.ts";

/** A call as it was asked for. */
export interface Wanted {
  /** The server's configured name. */
  readonly server: string;
  /** The tool's name as the caller gave it. */
  readonly tool: string;
  /** Where that is not the upstream's own name. */
  readonly findTool?: FindTool | undefined;
  readonly argumentsJson: string;
  readonly sessionId: string | null;
  readonly roots: RawJson | undefined;
}

export interface Bound {
  readonly target: Target;
  readonly call: Call;
  readonly roots: RawJson | undefined;
}

export async function bind(relay: Relay, peer: Peer, wanted: Wanted, relist: boolean): Promise<Bound | Reason> {
  const { tenant: tenantId, name: principalId } = peer.agent;
  const { sessionId, roots, findTool = ({ tools }) => tools.get(wanted.tool) } = wanted;
  const target = await findTarget(relay, peer, { server: wanted.server, roots, findTool }, relist);
  if ("code" in target) return target;
  if (!isStillKnown(relay.settings, peer.agent)) {
    return { code: "policy_denied", message: "This agent's credential was withdrawn while the call waited." };
  }
  const { account } = target.connection;
  try {
    const caller = {
      tenantId,
      principalId,
      sessionId,
      attributesJson: writeJson({
        roots,
        [ON_BEHALF_OF]: peer.agent.actsFor,
        [ACCOUNT]: account?.name,
        [ACCOUNT_ID]: account?.id,
      }),
    };
    const call = bindCall(target.server, target.tool, caller, wanted.argumentsJson, relay.settings.limits.nesting);
    const { objections, pinned } = target;
    return { target, call: { objections, vet: () => pinned?.vet(call.args), ...call }, roots };
  } catch (error) {
    if (!(error instanceof InvalidArguments)) throw error;
    return { code: "invalid_arguments", message: `${error.message}.` };
  }
}

/** Certifies the block of a call that could not be bound. */
export function refuseUnbound(
  relay: Relay,
  { agent }: Pick<Peer, "agent">,
  wanted: Pick<Wanted, "server" | "tool">,
  reason: Reason,
  circumstances?: Parameters<typeof refuse>[3],
): Promise<Stopped> {
  const known = relay.settings.servers.get(wanted.server);
  const server = known?.tenants.includes(agent.tenant) ? known.identity : wanted.server;
  const attempt = {
    tenantId: agent.tenant,
    principalId: agent.name,
    server,
    serverName: known?.name,
    tool: wanted.tool,
  };
  return refuse(relay.authority, attempt, [reason], circumstances);
}
