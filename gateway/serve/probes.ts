import type { FastifyInstance } from "fastify";
import { ledgerOf } from "../../sdk/log/logged-store.ts";
import { within } from "../../sdk/within.ts";
import type { Relay } from "../relay/relay.ts";

/** They say nothing of anyone, and an orchestrator calls them under any Host. */
export const PROBES = new Set(["/healthz", "/readyz", "/metrics"]);

export function addProbes(app: FastifyInstance, { authority, upstreams, trust }: Relay): void {
  let tried = false;
  void upstreams
    .firstTries()
    .then(() => trust.flushed())
    .then(() => (tried = true));

  async function status(): Promise<string> {
    if (authority.draining) return "draining";
    if (ledgerOf(authority.store).halted !== undefined) return "database_restored";
    if (!tried) return "starting";
    const answered = await within(2000, authority.store.database.urgently("select 1")).catch(() => "overdue");
    return answered === "overdue" ? "store_unavailable" : "ready";
  }

  app.get("/healthz", () => ({ status: "ok" }));
  app.get("/readyz", async (_request, reply) => {
    const now = await status();
    return reply.code(now === "ready" ? 200 : 503).send({ status: now });
  });
}
