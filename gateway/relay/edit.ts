import type { Approver } from "../../sdk/authority/authority.ts";
import { prepareChange, type Change } from "../../sdk/authority/change.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import { Conflict, InvalidArguments } from "../../sdk/errors.ts";
import { findAgent } from "../config/people.ts";
import { bind } from "./bind.ts";
import { plainPeer } from "./peer.ts";
import type { Relay } from "./relay.ts";
import { serverFor } from "./target.ts";

/**
 * A person's edit of a waiting call. It is also bound as if the agent had sent it, so that the person hears now of
 * what would block it later. Where that cannot be done without the agent, resuming it makes the same checks.
 */
export async function editCall(relay: Relay, approver: Approver, id: string, argumentsJson: string): Promise<Change> {
  const change = await prepareChange(relay.authority, approver, id, argumentsJson);
  const { caller, columns } = change.call;
  const agent = findAgent(relay.settings, caller.tenantId, caller.principalId);
  if (!agent || !serverFor(relay, agent, columns.server)) return change;
  const roots = RawJson.parse(caller.attributesJson).get("roots");
  const wanted = { server: columns.server, tool: columns.tool, argumentsJson, sessionId: caller.sessionId, roots };
  const bound = await bind(relay, plainPeer(agent, new AbortController().signal), wanted, false);
  if ("code" in bound) {
    if (bound.code === "invalid_arguments") throw new InvalidArguments(bound.message);
  } else if (bound.call.server.digest !== columns.digests.server) {
    throw new Conflict("server_digest_mismatch", "the server's settings have changed since this was asked; deny it");
  } else {
    const unfit = bound.call.vet?.();
    if (unfit) throw new InvalidArguments(unfit.message);
  }
  return change;
}
