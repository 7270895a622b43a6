/** MCP over Streamable HTTP with no SDK in between, so that a test sees and sets every byte. */
import { createParser } from "eventsource-parser";
import { request } from "./http.js";

export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";

let lastId = 0;

function eventsOf(text) {
  const events = [];
  createParser({ onEvent: ({ data }) => data !== "" && events.push(data) }).feed(text);
  return events;
}

/**
 * POSTs exact text, and reads a JSON or SSE answer to its end. Gives `status` and `headers`; the JSON-RPC response as
 * exact `text`, with its `result` or `error` and our `decision`; and all `messages`, notifications included.
 */
export async function postMcp(url, body, { token, headers, signal } = {}) {
  const answer = await request(url, {
    method: "POST",
    headers: {
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      authorization: token && `Bearer ${token}`,
      ...headers,
    },
    body,
    signal,
  });
  const isStream = answer.headers["content-type"]?.startsWith("text/event-stream");
  const texts = isStream ? eventsOf(answer.text) : answer.body === undefined ? [] : [answer.text];
  const messages = texts.map((text) => JSON.parse(text));
  const index = messages.findLastIndex((message) => message.method === undefined);
  const { result, error } = messages[index] ?? {};
  const decision = result?._meta?.["onceover/decision"];
  const text = texts[index] ?? answer.text;
  return { status: answer.status, headers: answer.headers, text, result, error, decision, messages };
}

/**
 * One request with no session, answered as by `postMcp`. `params.arguments` may be exact JSON text. Beside the options
 * of `postMcp`: `meta`, `id`, `version` (a protocol revision) and, for 2026-07-28, the client's `capabilities`.
 */
export function rpc(url, method, { arguments: args, ...params } = {}, options = {}) {
  const { meta, id = ++lastId, version = LEGACY, capabilities = {} } = options;
  const isModern = version >= MODERN;
  const envelope = {
    "io.modelcontextprotocol/protocolVersion": version,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
  const members = Object.entries({ ...params, _meta: isModern ? { ...envelope, ...meta } : meta })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${JSON.stringify(key)}:${JSON.stringify(value)}`);
  if (args !== undefined) members.push(`"arguments":${typeof args === "string" ? args : JSON.stringify(args)}`);

  const body = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"method":"${method}","params":{${members.join(",")}}}`;
  const headers = {
    "mcp-protocol-version": version,
    ...(isModern && { "mcp-method": method, "mcp-name": params.name ?? params.uri }),
    ...options.headers,
  };
  return postMcp(url, body, { ...options, headers });
}
