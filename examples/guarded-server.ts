/**
 * An MCP server that runs a call only with the gateway's certificate for it, so reaching it directly gains nothing.
 *
 *     onceover keys export > keys.json
 *     npx tsx examples/guarded-server.ts keys.json 7500
 *
 * In the gateway's config:
 *
 *     mcpServers:
 *       notes: { url: "http://127.0.0.1:7500/mcp", attachCertificate: true, trust: first-use }
 */
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { requireCertificate, type KeySet } from "onceover/upstream";
import { z } from "zod";

const [keysFile = "keys.json", port = "7500"] = process.argv.slice(2);

const guard = requireCertificate({
  server: "mcp://notes",
  // Read on each call, so that a new export takes effect with no restart.
  keys: async () => JSON.parse(await readFile(keysFile, "utf8")) as KeySet,
});

const notes: string[] = [];

function notesServer(): McpServer {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  const tool = { description: "Adds a note.", inputSchema: z.object({ text: z.string() }) };
  server.registerTool("add_note", tool, ({ text }) => ({
    content: [{ type: "text", text: `Saved note ${notes.push(text)}.` }],
  }));
  return guard.protect(server);
}

const handle = toNodeHandler(createMcpHandler(notesServer));
const http = createServer((request, response) => void handle(request, response));
http.listen(Number(port), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`);
});
