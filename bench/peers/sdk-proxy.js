/**
 * A proxy from the official SDK's server and client, with every saving that they offer: no framework, the low-level
 * server, JSON in place of event streams, sessions that last, and one upstream client for all.
 *
 *     node sdk-proxy.js PORT UPSTREAM_URL 1|2
 */
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

const [port, url, major] = process.argv.slice(2);
const info = { name: "sdk-proxy", version: "1" };

async function version1() {
  const from = (path) => import(`@modelcontextprotocol/sdk/${path}.js`);
  const { CallToolRequestSchema, ListToolsRequestSchema } = await from("types");
  return {
    ...(await from("client/index")),
    ...(await from("client/streamableHttp")),
    ...(await from("server/index")),
    Transport: (await from("server/streamableHttp")).StreamableHTTPServerTransport,
    call: CallToolRequestSchema,
    list: ListToolsRequestSchema,
  };
}

async function version2() {
  return {
    ...(await import("@modelcontextprotocol/client")),
    ...(await import("@modelcontextprotocol/server")),
    Transport: (await import("@modelcontextprotocol/node")).NodeStreamableHTTPServerTransport,
    call: "tools/call",
    list: "tools/list",
  };
}

const sdk = await (major === "1" ? version1() : version2());
const client = new sdk.Client(info);
await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url)));
const sessions = new Map();

async function newSession() {
  const server = new sdk.Server(info, { capabilities: { tools: {} } });
  server.setRequestHandler(sdk.list, () => client.listTools());
  server.setRequestHandler(sdk.call, ({ params }) => client.callTool(params));
  const transport = new sdk.Transport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

async function handle(request, response, chunks) {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
  const body = chunks.length > 0 ? JSON.parse(Buffer.concat(chunks).toString()) : undefined;
  await transport.handleRequest(request, response, body);
}

createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => void handle(request, response, chunks));
}).listen(Number(port), "127.0.0.1");
