import { z } from "zod";
import { pageOf, route, type Route } from "./route.ts";

const serverView = z.object({
  name: z.string(),
  type: z.string(),
  identity: z.string(),
  state: z.enum(["connecting", "ready", "down", "external"]).describe("As the replica that answers sees it."),
  protocol_version: z.string().nullable(),
  tools: z.int(),
  connections: z.int(),
  error: z.string().nullable(),
  retry_at: z.iso.datetime().nullable(),
});

export const serverRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/servers",
    who: "admin",
    summary: "List the tenant's servers, and how each is doing.",
    answers: pageOf(serverView),
    handle({ relay, caller: { tenant } }) {
      const statuses = new Map(relay.upstreams.status(tenant).map((status) => [status.name, status]));
      const servers = [...relay.settings.servers.values()].filter(({ tenants }) => tenants.includes(tenant));
      const items = servers.map(({ name, type, identity }): z.infer<typeof serverView> => {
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
          name,
          type,
          identity,
          state,
          protocol_version: protocolVersion ?? null,
          tools,
          connections,
          ...health,
        };
      });
      return { items, next: null };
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
