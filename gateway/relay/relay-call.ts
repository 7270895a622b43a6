/** One tool call, from arrival to answer. */
import type { Call } from "../../sdk/authority/call.ts";
import type { Decision, Reason } from "../../sdk/authority/decision.ts";
import { govern, type Governing } from "../../sdk/authority/govern.ts";
import { isRationed } from "../../sdk/authority/rations.ts";
import { rule } from "../../sdk/authority/ruling.ts";
import { bind, refuseUnbound, type Bound, type Wanted } from "./bind.ts";
import { dispatch } from "./dispatch.ts";
import type { Manner } from "./flight.ts";
import { observe } from "./observe.ts";
import { rootsFor, type Peer } from "./peer.ts";
import { track, type Relay } from "./relay.ts";
import { stoppedAs, type Relayed } from "./relayed.ts";
import { replay } from "./replay.ts";
import { continueRound, type Continuation } from "./round.ts";
import { serverFor } from "./target.ts";
import { asContractSays, stopIfUnfit, unfitReason } from "./under-contract.ts";

export interface CallRequest extends Wanted, Manner, Pick<Governing, "approval" | "idempotencyKey" | "waitCertified"> {
  /** Milliseconds to wait for a person. */
  readonly hold: number;
  /** The input that an earlier request of this execution asked for. */
  readonly continuation?: Continuation | undefined;
}

export function relayCall(relay: Relay, peer: Peer, request: CallRequest): Promise<Relayed> {
  return track(
    relay,
    observe(relay, peer, request, (traced) => steps(relay, traced, request)),
  );
}

async function steps(relay: Relay, peer: Peer, request: CallRequest): Promise<Relayed> {
  // 1. Find the tool, read the arguments strictly, and take the four digests.
  const first = await bindWithRoots(relay, peer, request);
  if ("code" in first) {
    const reason = asContractSays(serverFor(relay, peer.agent, request.server), request.tool, first);
    return stoppedAs(await refuseUnbound(relay, peer, request, reason));
  }
  if (request.continuation) return continueRound(relay, peer, first, request, request.continuation);
  const unfit = await stopIfUnfit(relay, first);
  if (unfit) return stoppedAs(unfit);

  // 2. Meet the policy, wait for a person if need be, and commit: approval spent, execution and ALLOW stored.
  const { decision, bound } = await decide(relay, peer, request, first);

  // 3. Only that commit lets the call be sent, once. Its outcome is committed before the caller hears it.
  switch (decision.kind) {
    case "allowed":
      return dispatch(relay, { peer, bound, manner: request, permit: decision, round: 0 });
    case "joined":
      return replay(relay, peer, request, decision.executionId);
    case "pending":
    case "blocked":
      return stoppedAs(decision);
  }
}

async function bindWithRoots(relay: Relay, peer: Peer, request: CallRequest): Promise<Bound | Reason> {
  const server = serverFor(relay, peer.agent, request.server);
  if (!server?.forwardRoots || request.continuation) return bind(relay, peer, request, false);
  if (request.takesRounds && !request.approval) {
    // Where no person approves, a 2026-07-28 server may ask for roots itself, in a round whose inputs are certified.
    const bare = await bind(relay, peer, request, false);
    if ("code" in bare || (bare.target.catalog.era === "modern" && isAllowed(relay, bare.call))) return bare;
  }
  return bind(relay, peer, { ...request, roots: (await rootsFor(server, peer)) ?? request.roots }, false);
}

function isAllowed({ authority }: Relay, call: Call): boolean {
  const { verdict } = rule(authority, call.columns, call.args, call.tool.annotations, call.actsFor);
  return verdict.action === "allow" && !isRationed(verdict);
}

async function decide(
  relay: Relay,
  peer: Peer,
  request: CallRequest,
  first: Bound,
): Promise<{ decision: Decision; bound: Bound }> {
  const { approval, idempotencyKey, hold, waitCertified } = request;
  let bound = first;
  let endHold: (() => void) | undefined;
  try {
    const decision = await govern(relay.authority, first.call, {
      runBy: "gateway",
      approval,
      idempotencyKey,
      hold,
      waitCertified,
      signal: peer.signal,
      stale: first.target.unavailable !== undefined,
      onWait: (approvalId) => (endHold ??= peer.onHold?.(approvalId)),
      async rebind() {
        const fresh = await bind(relay, peer, { ...request, roots: first.roots }, true);
        if ("code" in fresh) return fresh;
        bound = fresh;
        const { unavailable, connection } = fresh.target;
        if (unavailable) return asContractSays(connection.server, fresh.call.tool.name, unavailable);
        return unfitReason(relay, fresh) ?? fresh.call;
      },
    });
    return { decision, bound };
  } finally {
    endHold?.();
  }
}
