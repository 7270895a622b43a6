/** A billing server that refunds whatever it is asked to, as often as it is asked. Its ledger has a line for each refund. */
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const [ledger = "ledger.jsonl"] = process.argv.slice(2);

const inputSchema = z.object({
  payment_id: z.string(),
  amount: z.int().positive().describe("In cents."),
  reason: z.string(),
});

serveStdio(() => {
  const server = new McpServer({ name: "billing", version: "1.0.0" });
  server.registerTool("refund", { description: "Refunds a payment, or part of it.", inputSchema }, (refund) => {
    appendFileSync(ledger, `${JSON.stringify(refund)}\n`);
    return { content: [{ type: "text", text: `Refunded ${refund.amount} cents of payment ${refund.payment_id}.` }] };
  });
  return server;
});
