/** The official MCP clients, connected. */
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as V2Stdio } from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as V1Sse } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport as V1Stdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as V1Http } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onCleanup } from "./cleanup.js";
import { MODERN } from "./wire.js";

const V1 = { Client: V1Client, http: V1Http, sse: V1Sse, stdio: V1Stdio };
const V2 = { Client: v2.Client, http: v2.StreamableHTTPClientTransport, sse: v2.SSEClientTransport, stdio: V2Stdio };

const KINDS = {
  "1.x": V1,
  "2.x legacy": V2,
  // Pinned, so that a test of the new revision cannot pass by falling back to the old one.
  "2.x modern": { ...V2, options: { versionNegotiation: { mode: { pin: MODERN } } } },
  "2.x auto": { ...V2, options: { versionNegotiation: { mode: "auto" } } },
};

/** For `describe.each`. */
export const CLIENTS = ["1.x", "2.x legacy", "2.x modern"];

/**
 * `target` is a URL, or an `mcpServers` entry: `{ url, type, headers }`, or `{ command, args, env }` for stdio.
 *
 * Options: `client` (one of CLIENTS, or "2.x auto"), `token`, `transport` ("http" or "sse") and `prepare(client)`, to
 * set handlers before it connects. Any other, such as `capabilities`, goes to the client's constructor.
 */
export async function connectClient(target, { client: kind = "1.x", token, transport, prepare, ...options } = {}) {
  const sdk = KINDS[kind];
  if (!sdk) throw new Error(`client is one of ${Object.keys(KINDS).join(", ")}, not "${kind}"`);
  const server = typeof target === "string" ? { url: target } : target;
  const headers = { ...server.headers, ...(token && { authorization: `Bearer ${token}` }) };
  const channel = server.command
    ? new sdk.stdio({ stderr: "ignore", ...server })
    : new sdk[transport ?? server.type ?? "http"](new URL(server.url), { requestInit: { headers } });

  const client = new sdk.Client({ name: "onceover-tests", version: "1.0.0" }, { ...sdk.options, ...options });
  onCleanup(() => client.close());
  prepare?.(client);
  await client.connect(channel);
  return client;
}

/** The gateway's `onceover/decision` in a tool result. */
export const decisionOf = (result) => result._meta?.["onceover/decision"];

/** The text blocks of a tool result, joined. */
export const textOf = (result) =>
  result.content
    .filter(({ type }) => type === "text")
    .map(({ text }) => text)
    .join("\n");
