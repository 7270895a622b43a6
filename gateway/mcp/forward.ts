/** Passes a request that only reads to one server, and bridges the eras' ways of asking the client for input. */
import type { RawJson } from "../../sdk/binding/raw-json.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import { gatherInputs, MAX_ROUNDS, needsInput, type Inputs } from "../relay/inputs.ts";
import { clientOf, rootsFor, type Peer } from "../relay/peer.ts";
import { shapeResult, withMeta } from "../relay/shape.ts";
import { SERVER_WITHHELD } from "../trust/admit.ts";
import { muffled } from "../relay/under-contract.ts";
import type { Answer, Exchange } from "../upstream/exchange.ts";
import { ERROR, type Era } from "../upstream/wire.ts";
import { isTrusted, withheld } from "./pinned.ts";
import { inputRequired, type RequestState } from "./request-state.ts";
import type { McpRequest } from "./request.ts";
import { answerOf, OWN_ERROR, resultOf, RpcError } from "./rpc.ts";

const CACHEABLE = new Set(["prompts/list", "resources/list", "resources/templates/list", "resources/read"]);

export async function forward(
  request: McpRequest,
  peer: Peer,
  server: UpstreamSettings,
  params: Exchange["params"],
  state?: RequestState,
): Promise<Answer> {
  const { upstreams } = request.relay;
  // Between two of the new era, rounds pass straight through, those for roots too.
  const direct = peer.era === "modern" && upstreams.connection(server, clientOf(peer)).catalog?.era === "modern";
  const roots = direct ? undefined : await rootsFor(server, peer);
  const connection = upstreams.connection(server, clientOf(peer, roots));
  const readiness = await connection.ready();
  if (connection.refusal) throw withheld(connection.refusal);
  if (!readiness.ok) return answerOf({ kind: "not_sent", cause: readiness.cause });
  if (!(await isTrusted(request, connection))) throw withheld(SERVER_WITHHELD);
  const { era } = readiness.catalog;
  const { meta, logLevel, signal, onProgress, onNotification, ask: onRequest } = muffled(server, undefined, peer);
  const exchange = { method: request.method, meta, logLevel, signal, onProgress, onNotification, onRequest };

  const returning = state?.kind === "passed";
  let inputs: Exchange["params"] = returning
    ? { inputResponses: request.params.get("inputResponses"), requestState: state.state }
    : {};
  for (let round = 0; round <= MAX_ROUNDS; round++) {
    const reply = await connection.request({ ...exchange, params: { ...params, ...inputs } });
    if (!needsInput(reply, era)) return shaped(request, answerOf(reply), era);
    if (direct) {
      const passed = { kind: "passed", state: reply.result.get("requestState")?.asString() } as const;
      return inputRequired(request, withMeta(reply.result, {}), passed);
    }
    const gathered: Inputs | string = await gatherInputs(reply.result, peer, roots, server.timeout);
    if (typeof gathered === "string") return answerOf({ kind: "lost", cause: gathered });
    inputs = gathered;
  }
  throw new RpcError(OWN_ERROR.limit, `The server asked for more than ${MAX_ROUNDS} rounds of input.`);
}

function shaped({ era, method }: McpRequest, answer: Answer, from: Era): Answer {
  if (answer.kind === "error") {
    const renumbered = era === "modern" && answer.error.get("code")?.asNumber() === ERROR.resourceNotFound;
    return renumbered ? { kind: "error", error: answer.error.with({ code: ERROR.invalidParams }) } : answer;
  }
  const result: RawJson = withMeta(shapeResult(answer.result, era, from), {});
  if (era === "legacy" || !CACHEABLE.has(method)) return resultOf(result);
  // The rules differ by agent, so nothing may be kept in a cache that others share.
  return resultOf(result.with({ ttlMs: result.get("ttlMs") ?? 0, cacheScope: "private" }));
}
