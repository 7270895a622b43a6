import { z } from "zod";
import type { ServerSettings } from "../config/settings.ts";
import { plain } from "./call-body.ts";
import { pinRoutes, reviewView, viewReview, type ReviewView } from "./pins.ts";
import { pageOf, route, type Route } from "./route.ts";

const serverView = reviewView.extend({
  type: z.string(),
  identity: z.string(),
  state: z.enum(["connecting", "ready", "down", "idle", "external"]).describe("As the replica that answers sees it."),
  protocol_version: z.string().nullable(),
  tools: z.int(),
  connections: z.int(),
  error: z.string().nullable(),
  retry_at: z.iso.datetime().nullable(),
});

const NOT_PINNED = { status: "external", digest: null, pinned_digest: null } as const;

export const serverRoutes: readonly Route[] = [
  ...pinRoutes,
  route({
    method: "GET",
    path: "/servers",
    who: "admin",
    summary:
      "List the tenant's servers, how each is doing, and what has changed since its pin. Each is asked for its lists again.",
    answers: pageOf(serverView),
    async handle({ relay, caller: { tenant } }) {
      const servers = [...relay.settings.servers.values()].filter(({ tenants }) => tenants.includes(tenant));
      const reviewed = await Promise.all(
        servers.map(async (server): Promise<[ServerSettings, ReviewView]> => {
          if (server.type === "external") return [server, { name: server.name, ...NOT_PINNED, changes: [] }];
          const watch = relay.trust.of(server, tenant);
          await watch.survey();
          return [server, viewReview(watch)];
        }),
      );
      const statuses = new Map(relay.upstreams.status(tenant).map((status) => [status.name, status]));
      const items = reviewed.map(([{ name, type, identity }, review]): z.infer<typeof serverView> => {
        const {
          state = "external",
          protocolVersion,
          tools = 0,
          connections = 0,
          error,
          retryAt,
        } = statuses.get(name) ?? {};
        const health = { error: error ?? null, retry_at: retryAt?.toISOString() ?? null };
        return {
          ...review,
          type,
          identity,
          state,
          protocol_version: protocolVersion ?? null,
          tools,
          connections,
          ...health,
        };
      });
      return plain({ items, next: null });
    },
  }),
  route({
    method: "POST",
    path: "/servers/:name/login",
    who: "admin",
    summary: "Start signing the gateway in to a server, by OAuth's authorization-code flow.",
    body: z.strictObject({ redirect_uri: z.url({ protocol: /^https?$/ }) }),
    answers: z.object({ url: z.string().describe("For a person to open."), state: z.string() }),
    handle: ({ relay, caller, id, body }) => relay.upstreams.beginLogin(caller.tenant, id, body.redirect_uri),
  }),
  route({
    method: "POST",
    path: "/servers/:name/login/finish",
    who: "admin",
    summary: "Finish signing in, with what came to the redirect URI.",
    body: z.strictObject({ query: z.string().describe("The query string of the redirect.") }),
    answers: z.object({ name: z.string(), signed_in: z.literal(true) }),
    async handle({ relay, caller, id, body }) {
      await relay.upstreams.finishLogin(caller.tenant, id, new URLSearchParams(body.query));
      return { name: id, signed_in: true };
    },
  }),
];
