/** The pilot's MCP server. It keeps "sent" mail in memory, and refuses any call that lacks the gateway's certificate. */
import { once } from "node:events";
import { createServer, get } from "node:http";
import { json, text } from "node:stream/consumers";
import { requireCertificate } from "onceover/upstream";

const guard = requireCertificate({
  server: "mcp://outbox",
  // The pilot trusts its own network for this. Give a real server a copy of `onceover keys export`.
  async keys() {
    const [response] = await once(get(process.env.KEYS_URL, { headers: { host: "localhost" } }), "response");
    return json(response);
  },
});

const line = { type: "string" };
const tools = [
  {
    name: "send_mail",
    description: "Pretends to send a mail.",
    inputSchema: { type: "object", properties: { to: line, body: line }, required: ["to", "body"] },
  },
  {
    name: "list_sent",
    description: "Lists the mail that was sent.",
    inputSchema: { type: "object" },
    annotations: { readOnlyHint: true },
  },
];

const sent = [];
const said = (words, isError = false) => ({ result: { content: [{ type: "text", text: words }], isError } });

async function answer({ method, params }, body) {
  if (method === "initialize") {
    const serverInfo = { name: "outbox", version: "1.0.0" };
    return { result: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo } };
  }
  if (method === "ping") return { result: {} };
  if (method === "tools/list") return { result: { tools } };
  if (method !== "tools/call") return { error: { code: -32601, message: "Method not found" } };
  const admission = await guard.check(body);
  if (!admission.allowed) return said(`Refused: ${admission.reason}`, true);
  return said(params.name === "send_mail" ? `Sent mail ${sent.push(params.arguments)}.` : JSON.stringify(sent));
}

async function serve(request, response) {
  if (request.method !== "POST") return response.writeHead(request.url === "/healthz" ? 200 : 405).end();
  const body = await text(request);
  const message = JSON.parse(body);
  if (message.id === undefined) return response.writeHead(202).end();
  const reply = JSON.stringify({ jsonrpc: "2.0", id: message.id, ...(await answer(message, body)) });
  return response.writeHead(200, { "content-type": "application/json" }).end(reply);
}

const [host, port] = process.env.LISTEN.split(":");
createServer((request, response) => void serve(request, response).catch(() => response.writeHead(400).end())).listen(
  Number(port),
  host,
);
