import { block } from "../../sdk/authority/block.ts";
import { STORE_UNAVAILABLE } from "../../sdk/authority/reasons.ts";
import { findExecution } from "../../sdk/authority/resolve.ts";
import { findApproval } from "../../sdk/authority/review.ts";
import { allowRound, parkedRequest } from "../../sdk/authority/rounds.ts";
import { approvedText } from "../../sdk/authority/stored-request.ts";
import { RawJson, writeJson } from "../../sdk/binding/raw-json.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import { agentScope } from "../auth/agent-scope.ts";
import type { Bound } from "./bind.ts";
import { dispatch } from "./dispatch.ts";
import type { Manner } from "./flight.ts";
import type { Peer } from "./peer.ts";
import type { Relay } from "./relay.ts";
import { stoppedAs, type Relayed } from "./relayed.ts";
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
  bound: Bound,
  manner: Manner,
  { executionId, round, inputResponses }: Continuation,
): Promise<Relayed> {
  const { authority } = relay;
  const { call, target } = bound;
  if (target.unavailable) return stoppedAs(await block(authority, call, [target.unavailable], {}));
  const scope = agentScope(peer.agent);
  try {
    const execution = await findExecution(authority, scope, executionId);
    const approval =
      execution.approval_id === null ? undefined : await findApproval(authority, scope, execution.approval_id);
    const argumentsJson = (approval && approvedText(authority, approval, call)) ?? call.argumentsJson;
    // The upstream's own state never leaves the gateway, so a caller cannot swap it for another call's.
    const asked = parkedRequest(authority, execution);
    const inputs = {
      inputResponses,
      requestState: asked === undefined ? undefined : RawJson.parse(asked).get("requestState"),
    };
    const permit = await allowRound(authority, call, {
      execution,
      number: round,
      argumentsJson,
      inputsJson: writeJson(inputs),
    });
    if (!permit) return await replay(relay, peer, manner, executionId);
    if (permit.kind !== "allowed") return stoppedAs(permit);
    return await dispatch(relay, { peer, bound, manner, permit, round, inputs });
  } catch (error) {
    if (!(error instanceof StoreUnavailable)) throw error;
    return stoppedAs(await block(authority, call, [STORE_UNAVAILABLE], { unrecorded: true }));
  }
}
