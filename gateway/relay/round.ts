import { STORE_UNAVAILABLE } from "../../sdk/policy/reasons.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import { RawJson, writeJson } from "../../sdk/json/raw-json.ts";
import { agentScope } from "../auth/agent-scope.ts";
import type { ClientCapabilities } from "./attempt.ts";
import { dispatch } from "./dispatch.ts";
import { withLookups } from "./lookup.ts";
import type { Peer } from "./peer.ts";
import type { Prepared } from "./prepare.ts";
import type { Relay } from "./relay.ts";
import { notSentAs, type Relayed } from "./relayed.ts";
import { replay } from "./replay.ts";

/** A caller's return to an execution that waits for its input. The id and number come from state that we sealed. */
export interface Continuation {
  readonly executionId: string;
  readonly round: number;
  readonly inputResponses: RawJson | undefined;
}

/** Sends the next round of an execution, on any replica, once. Whoever brings the same round again shares its result. */
export async function continueRound(
  relay: Relay,
  peer: Peer,
  prepared: Prepared,
  client: ClientCapabilities,
  { executionId, round, inputResponses }: Continuation,
): Promise<Relayed> {
  const call = withLookups(relay, peer, prepared.call);
  const scope = agentScope(peer.agent);
  try {
    const execution = await relay.queries.findExecution(scope, executionId);
    const approval =
      execution.approval_id === null ? undefined : await relay.queries.findApproval(scope, execution.approval_id);
    const argumentsJson = (approval && relay.queries.unsealRequest(approval)?.arguments_json) ?? call.argumentsJson;
    // The upstream's own state never leaves the gateway, so a caller cannot swap it for another call's.
    const asked = relay.calls.parkedRequest(execution);
    const requestState = asked === undefined ? undefined : RawJson.parse(asked).get("requestState");
    const inputsJson = writeJson({ inputResponses, requestState });
    const decision = await relay.calls.submitRound(call, { execution, round, argumentsJson, inputsJson });
    if (decision.kind === "joined") return await replay(relay, peer, client, executionId);
    if (decision.kind !== "started") return notSentAs(decision);
    return await dispatch(relay, { peer, prepared, client, permit: decision.permit });
  } catch (error) {
    if (!(error instanceof StoreUnavailable)) throw error;
    return notSentAs(await relay.calls.certifyBlock(call, [STORE_UNAVAILABLE], { store: "cannot" }));
  }
}
