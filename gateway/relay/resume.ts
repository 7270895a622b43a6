import { GRANT_INVALID, NOT_FOUND, STORE_UNAVAILABLE, statusReasons } from "../../sdk/authority/reasons.ts";
import { openRequest } from "../../sdk/authority/stored-request.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import { readApproval } from "../../sdk/store/read-approvals.ts";
import { agentScope } from "../auth/agent-scope.ts";
import { refuseUnbound } from "./bind.ts";
import type { Peer } from "./peer.ts";
import { relayCall, type CallRequest } from "./relay-call.ts";
import type { Relay } from "./relay.ts";
import { stoppedAs, type Relayed } from "./relayed.ts";

export const RESUME_TOOL = "onceover__resume";

export interface Resumption extends Pick<
  CallRequest,
  "hold" | "takesRounds" | "takesTasks" | "waitCertified" | "continuation" | "idempotencyKey"
> {
  readonly approvalId: string;
  /** Given, it must be the session that was approved. A model cannot give one, and then the stored one stands. */
  readonly sessionId?: string | undefined;
  /** An endpoint for one server resumes only that server's calls. */
  readonly onlyServer?: string | undefined;
}

/** Brings a stored call to the same decision path as a repeated one. It is for the agent that asked, and no other. */
export async function resume(relay: Relay, peer: Peer, resumption: Resumption): Promise<Relayed> {
  const { approvalId, sessionId, onlyServer, ...manner } = resumption;
  const { authority } = relay;
  const unknown = { server: "onceover", tool: RESUME_TOOL };
  const scope = agentScope(peer.agent);
  let approval;
  try {
    approval = await readApproval(authority.store.database, scope, approvalId);
  } catch (error) {
    if (!(error instanceof StoreUnavailable)) throw error;
    return stoppedAs(await refuseUnbound(relay, peer, unknown, STORE_UNAVAILABLE, { unrecorded: true }));
  }
  if (!approval || (onlyServer !== undefined && approval.server !== onlyServer)) {
    return stoppedAs(await refuseUnbound(relay, peer, unknown, NOT_FOUND));
  }
  // The agent knows only the id that it was given first. Ids grow with time, so this ends.
  if (approval.renewed_as !== null && approval.renewed_as > approvalId) {
    return resume(relay, peer, { ...resumption, approvalId: approval.renewed_as });
  }
  const request = openRequest(authority, approval);
  if (!request) {
    const [reason = GRANT_INVALID] = statusReasons(approval.status, approval.note?.toString() ?? null);
    return stoppedAs(await refuseUnbound(relay, peer, approval, reason, { approval }));
  }
  return relayCall(relay, peer, {
    server: approval.server,
    ...manner,
    tool: approval.tool,
    argumentsJson: request.arguments_json,
    sessionId: sessionId ?? request.session_id,
    roots: RawJson.parse(request.attributes_json).get("roots"),
    approval: { id: approvalId, claim: "resumed" },
  });
}
