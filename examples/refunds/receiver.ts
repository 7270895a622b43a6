/** Takes the gateway's webhooks, and starts a new agent for each request that has been decided. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Webhook } from "standardwebhooks";
import { z } from "zod";

const { WEBHOOK_SECRET, ...agentEnv } = process.env;
const [port = "7412"] = process.argv.slice(2);
if (!WEBHOOK_SECRET) {
  console.error("Set WEBHOOK_SECRET, as in the gateway's config.");
  process.exit(2);
}

const webhook = new Webhook(WEBHOOK_SECRET);
const agent = fileURLToPath(new URL("agent.ts", import.meta.url));
const Decided = z.object({
  data: z.object({ principal_id: z.literal("refunder"), session_id: z.string(), approval_id: z.string() }),
});

/** Gives the HTTP status. The gateway sends an event again until that is a 2xx. */
async function receive(request: IncomingMessage): Promise<number> {
  if (!(Number(request.headers["content-length"]) <= 65_536)) return 413;
  const body = await text(request);
  let event: unknown;
  try {
    event = webhook.verify(body, request.headers as Record<string, string>);
  } catch {
    return 401;
  }
  const decided = Decided.safeParse(event).data?.data;
  if (!decided) return 204;
  // An event can come twice, and that needs no bookkeeping here: a second resume gets the first one's result.
  const args = [...process.execArgv, agent, decided.session_id, decided.approval_id];
  const child = spawn(process.execPath, args, { env: agentEnv, stdio: "inherit" });
  await once(child, "exit");
  return child.exitCode === 0 ? 204 : 503;
}

createServer((request, response) => {
  void receive(request)
    .catch(() => 500)
    .then((status) => response.writeHead(status).end());
}).listen(Number(port), "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${port}`));
