/** Reading resources, getting prompts and completing their arguments: each meets the rules, and then is forwarded. */
import { isJsonObject, type JsonObject } from "../../sdk/binding/json.ts";
import type { RawJson } from "../../sdk/binding/raw-json.ts";
import { readJson } from "../../sdk/binding/read-json.ts";
import { messageOf } from "../../sdk/errors.ts";
import type { Answer } from "../upstream/exchange.ts";
import { ERROR } from "../upstream/wire.ts";
import { forward } from "./forward.ts";
import { promptOwner, resourceOwner } from "./library.ts";
import { directPeer } from "./peer-of.ts";
import { requirePinnedPrompt } from "./pinned.ts";
import { stateOf } from "./request-state.ts";
import type { McpRequest } from "./request.ts";
import { resultOf, RpcError, textParam } from "./rpc.ts";
import { requireNotStopped } from "./stopped.ts";
import { isListed, requireAllowed } from "./visibility.ts";

export function readResource(request: McpRequest): Promise<Answer> {
  const uri = textParam(request.params, "uri");
  const state = stateOf(request);
  return request.conversations.hold(request, state, async (peer) => {
    const server = await resourceOwner(request, uri);
    requireAllowed(request, "resource", server.name, uri);
    await requireNotStopped(request, server.name);
    const answer = await forward(request, peer, server, { uri }, state);
    // Reading a folder can give the resources inside it.
    for (const item of answer.kind === "result" ? (answer.result.get("contents")?.items() ?? []) : []) {
      requireAllowed(request, "resource", server.name, item.get("uri")?.asString() ?? uri);
    }
    return answer;
  });
}

export function getPrompt(request: McpRequest): Promise<Answer> {
  const exposed = textParam(request.params, "name");
  const args = request.params.get("arguments");
  const state = stateOf(request);
  return request.conversations.hold(request, state, async (peer) => {
    const { server, name } = await promptOwner(request, exposed);
    requireAllowed(request, "prompt", server.name, name, strictly(request, args));
    await requireNotStopped(request, server.name);
    await requirePinnedPrompt(request, peer, server, name);
    return forward(request, peer, server, { name, arguments: args }, state);
  });
}

export async function complete(request: McpRequest): Promise<Answer> {
  const { params } = request;
  const ref = params.get("ref");
  const type = textParam(ref, "type");
  const rest = { argument: params.get("argument"), context: params.get("context") };
  const peer = directPeer(request);
  const nothing = resultOf({
    resultType: request.era === "modern" ? "complete" : undefined,
    completion: { values: [] },
  });
  if (type === "ref/prompt") {
    const { server, name } = await promptOwner(request, textParam(ref, "name"));
    if (!isListed(request, "prompt", server.name, name)) return nothing;
    await requireNotStopped(request, server.name);
    await requirePinnedPrompt(request, peer, server, name);
    return forward(request, peer, server, { ref: { type, name }, ...rest });
  }
  if (type !== "ref/resource") throw new RpcError(ERROR.invalidParams, "ref.type must be ref/prompt or ref/resource.");
  const uri = textParam(ref, "uri");
  const server = await resourceOwner(request, uri);
  if (!isListed(request, "resource", server.name, uri)) return nothing;
  await requireNotStopped(request, server.name);
  return forward(request, peer, server, { ref: { type, uri }, ...rest });
}

/** A rule must see the arguments as the server will. */
function strictly({ relay }: McpRequest, args: RawJson | undefined): JsonObject {
  try {
    const value = readJson(args?.text ?? "{}", relay.settings.limits.nesting) ?? {};
    if (isJsonObject(value)) return value;
  } catch (error) {
    throw new RpcError(ERROR.invalidParams, `arguments: ${messageOf(error)}.`);
  }
  throw new RpcError(ERROR.invalidParams, "arguments must be an object.");
}
