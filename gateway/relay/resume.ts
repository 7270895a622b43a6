import { closedReasons, GRANT_INVALID, NOT_FOUND, STORE_UNAVAILABLE } from "../../sdk/policy/reasons.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import { RawJson } from "../../sdk/json/raw-json.ts";
import { agentScope } from "../auth/agent-scope.ts";
import { boundMeta } from "./forwarded-meta.ts";
import type { Peer } from "./peer.ts";
import { askedAs, refuseUnbound } from "./prepare.ts";
import { relayCall, type RelayRequest } from "./relay-call.ts";
import type { Relay } from "./relay.ts";
import { notSentAs, type Relayed } from "./relayed.ts";

export const RESUME_TOOL = "onceover__resume";

export interface Resumption extends Pick<
  RelayRequest,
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
  const { approvalId, sessionId, onlyServer, ...client } = resumption;
  const unknown = { server: "onceover", tool: RESUME_TOOL };
  const scope = agentScope(peer.agent);
  let approval;
  try {
    approval = await relay.queries.readApproval(scope, approvalId);
  } catch (error) {
    if (!(error instanceof StoreUnavailable)) throw error;
    return notSentAs(await refuseUnbound(relay, peer, unknown, STORE_UNAVAILABLE, { store: "cannot" }));
  }
  if (!approval || (onlyServer !== undefined && approval.server !== onlyServer)) {
    return notSentAs(await refuseUnbound(relay, peer, unknown, NOT_FOUND));
  }
  // The agent knows only the id that it was given first. Ids grow with time, so this ends.
  if (approval.renewed_as !== null && approval.renewed_as > approvalId) {
    return resume(relay, peer, { ...resumption, approvalId: approval.renewed_as });
  }
  const asked = askedAs(approval);
  const request = relay.queries.unsealRequest(approval);
  if (!request) {
    const [reason = GRANT_INVALID] = closedReasons(approval);
    return notSentAs(await refuseUnbound(relay, peer, asked, reason, { approval }));
  }
  const relayed = await relayCall(relay, peer, {
    ...asked,
    ...client,
    argumentsJson: request.arguments_json,
    sessionId: sessionId ?? request.session_id,
    roots: RawJson.parse(request.attributes_json).get("roots"),
    meta: boundMeta(request.attributes_json),
    claim: { id: approvalId, how: "resumed" },
  });
  if (asked.kind === "tool" || relayed.kind !== "answered" || relayed.answer.kind !== "result") return relayed;
  return { ...relayed, answer: { kind: "result", result: withContent(relayed.answer.result) } };
}

/** A resume is itself a tool call, so its caller looks for a resource's contents or a prompt's messages in `content`. */
function withContent(result: RawJson): RawJson {
  const resources = (result.get("contents")?.items() ?? []).map((resource) => ({ type: "resource", resource }));
  const messages = (result.get("messages")?.items() ?? []).flatMap((message) => message.get("content") ?? []);
  return result.with({ content: [...resources, ...messages] });
}
