/** `tools/call` in the protocol's words, on its way to the relay and back. */
import { EMPTY_OBJECT, RawJson } from "../../sdk/binding/raw-json.ts";
import { refuseUnbound } from "../relay/bind.ts";
import { clientOf, type Peer } from "../relay/peer.ts";
import { DECISION_KEY, present, statusText } from "../relay/present.ts";
import { relayCall, type CallRequest } from "../relay/relay-call.ts";
import { stoppedAs, type Ended, type Relayed } from "../relay/relayed.ts";
import { resume, RESUME_TOOL } from "../relay/resume.ts";
import { withMeta } from "../relay/shape.ts";
import type { FindTool } from "../relay/target.ts";
import type { Answer } from "../upstream/exchange.ts";
import { ERROR } from "../upstream/wire.ts";
import { TASKS_EXTENSION } from "./greeting.ts";
import { checkParamHeaders } from "./modern.ts";
import { exposedName, mayBeCut, splitName } from "./names.ts";
import { inputRequired, stateOf, type RequestState } from "./request-state.ts";
import type { McpRequest } from "./request.ts";
import { optionalTextParam, OWN_ERROR, RpcError, textParam } from "./rpc.ts";
import { endedTask, startedTask } from "./task-handles.ts";

/** The official client follows nine rounds, and the server may need some of its own. */
const MAX_HOLD_ROUNDS = 6;

export function callTool(request: McpRequest): Promise<Answer> {
  if (request.params.repeatsKey || request.meta.repeatsKey)
    throw new RpcError(ERROR.invalidParams, "params repeats a key.");
  const name = textParam(request.params, "name");
  const state = stateOf(request);
  return request.conversations.hold(request, state, async (caller) => {
    // Roots that were given once hold for the rounds of waiting that follow.
    let roots = state?.kind === "hold" && state.roots !== undefined ? RawJson.trusted(state.roots) : undefined;
    const peer = { ...caller, roots: async () => (roots ??= await caller.roots?.()) };
    const relayed = await relayRequest(request, peer, name, state);
    return answerFor(request, name, relayed, state, roots);
  });
}

async function relayRequest(
  request: McpRequest,
  peer: Peer,
  name: string,
  state: RequestState | undefined,
): Promise<Relayed> {
  const { relay, params, meta } = request;
  const given = params.get("arguments");
  const args = !given || given.isNull ? EMPTY_OBJECT : given;
  const sessionId = optionalTextParam(meta, "onceover/session_id");
  const manner = { idempotencyKey: optionalTextParam(meta, "onceover/idempotency_key"), ...mannerOf(request, state) };

  if (name === RESUME_TOOL && relay.settings.resumeTool) {
    const approvalId = state?.kind === "hold" ? state.approvalId : (args.get("approval_id")?.asString() ?? "");
    return resume(relay, peer, { approvalId, sessionId, onlyServer: request.only, ...manner });
  }

  const split = splitName(request, name);
  if (!split) {
    const reason = { code: "unknown_server", message: "No server of this agent's has that tool." } as const;
    return stoppedAs(await refuseUnbound(relay, peer, { server: "", tool: name }, reason));
  }
  const server = split.server.name;
  const findTool: FindTool = ({ tools }) =>
    tools.get(split.name) ??
    (mayBeCut(request, name)
      ? [...tools.values()].find((tool) => exposedName(request, server, tool.name) === name)
      : undefined);
  if (request.era === "modern" && request.headers["mcp-method"] !== undefined) {
    const catalog = relay.upstreams.connection(split.server, clientOf(peer)).catalog;
    const tool = catalog && findTool(catalog);
    if (tool) checkParamHeaders(tool, args, request.headers);
  }

  const named = optionalTextParam(meta, "onceover/approval_id");
  const awaited = state?.kind === "hold" ? ({ id: state.approvalId, claim: "awaited" } as const) : undefined;
  const task = params.get("task");
  return relayCall(relay, peer, {
    server,
    ...manner,
    tool: split.name,
    findTool,
    argumentsJson: args.text,
    sessionId: sessionId ?? null,
    roots: undefined,
    approval: named === undefined ? awaited : { id: named, claim: "named" },
    task:
      request.era === "legacy" ? (task?.isObject ? RawJson.of({ ttl: task.get("ttl")?.asNumber() }) : null) : undefined,
  });
}

function mannerOf(
  request: McpRequest,
  state: RequestState | undefined,
): Pick<CallRequest, "hold" | "takesRounds" | "takesTasks" | "waitCertified" | "continuation"> {
  const modern = request.era === "modern";
  return {
    hold: request.agent.hold,
    takesRounds: modern,
    takesTasks: modern
      ? request.capabilities.get("extensions")?.get(TASKS_EXTENSION) !== undefined
      : wantsTask(request),
    waitCertified: state?.kind === "hold",
    continuation:
      state?.kind === "round" ? { ...state, inputResponses: request.params.get("inputResponses") } : undefined,
  };
}

function wantsTask({ era, params }: McpRequest): boolean {
  return era === "legacy" && params.get("task")?.isObject === true;
}

async function answerFor(
  request: McpRequest,
  name: string,
  relayed: Relayed,
  state: RequestState | undefined,
  roots: RawJson | undefined,
): Promise<Answer> {
  if (relayed.kind === "task") return startedTask(request, relayed.executionId);
  if (relayed.kind === "input_required") {
    const { executionId, round, result } = relayed;
    return inputRequired(request, withMeta(result, {}), { kind: "round", executionId, round });
  }
  const { status, approval_id: approvalId } = relayed.decision;
  if (status !== "PENDING" || approvalId === null) return endedAnswer(request, name, relayed);

  const held = state?.kind === "hold" ? state : { round: 0, certificates: relayed.decision.certificates };
  const { round, certificates } = held;
  if (request.era === "modern" && request.agent.hold > 0 && round < MAX_HOLD_ROUNDS) {
    const next = { kind: "hold", approvalId, round: round + 1, certificates, roots: roots?.text } as const;
    return inputRequired(request, EMPTY_OBJECT, next);
  }
  return endedAnswer(request, name, { ...relayed, decision: { ...relayed.decision, certificates } });
}

function endedAnswer(request: McpRequest, name: string, ended: Ended): Answer {
  const { resumeTool } = request.relay.settings;
  if (ended.kind === "unanswered") {
    const data = { [DECISION_KEY]: ended.decision };
    const unknown = name !== RESUME_TOOL && ended.decision.reason_codes.some((code) => code.startsWith("unknown_"));
    if (unknown || (name === RESUME_TOOL && !resumeTool))
      throw new RpcError(ERROR.invalidParams, `Unknown tool: ${name.slice(0, 256)}`, data);
    if (ended.overLimit) throw new RpcError(OWN_ERROR.limit, statusText(ended, resumeTool), data);
  }
  const answer = present(ended, request.era, resumeTool);
  // Such a client cannot read anything but a task, and would never see why its call was stopped.
  return wantsTask(request) && ended.kind === "unanswered" && answer.kind === "result"
    ? endedTask(request, answer.result)
    : answer;
}
