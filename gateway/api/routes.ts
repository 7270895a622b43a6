/** The programs' front door, under `/api/v1`. */
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { EMPTY_OBJECT, RawJson, writeJson } from "../../sdk/binding/raw-json.ts";
import { describeProblem, parseAt, type Problem as Flaw } from "../../sdk/policy/problems.ts";
import { Cancellation } from "../../sdk/signal.ts";
import { authenticate, type Identity } from "../auth/identity.ts";
import type { Relay } from "../relay/relay.ts";
import { allowanceRoutes } from "./allowances.ts";
import { accountRoutes } from "./accounts.ts";
import { approvalRoutes } from "./approvals.ts";
import { approveAgainRoutes } from "./approve-again.ts";
import { plain } from "./call-body.ts";
import { certificateRoutes } from "./certificates.ts";
import { changeRoutes } from "./changes.ts";
import { consoleLinkRoutes } from "./console-links.ts";
import { evidenceRoutes } from "./evidence.ts";
import { executionRoutes } from "./executions.ts";
import { historyRoutes } from "./history.ts";
import { openApiOf } from "./openapi.ts";
import { passkeyRoutes } from "./passkeys.ts";
import { pastCallRoutes } from "./past-calls.ts";
import { Problem } from "./problem.ts";
import { Reply, route, type Callers, type Route } from "./route.ts";
import { serverRoutes } from "./servers.ts";
import { stopRoutes } from "./stops.ts";

export const ROUTES: readonly Route[] = [
  ...approvalRoutes,
  ...allowanceRoutes,
  ...executionRoutes,
  ...approveAgainRoutes,
  ...certificateRoutes,
  ...evidenceRoutes,
  ...serverRoutes,
  ...accountRoutes,
  ...changeRoutes,
  ...historyRoutes,
  ...pastCallRoutes,
  ...stopRoutes,
  ...passkeyRoutes,
  ...consoleLinkRoutes,
  route({
    method: "GET",
    path: "/whoami",
    who: "member",
    summary: "Say whose token this is.",
    answers: z.object({
      role: z.enum(["agent", "approver"]),
      name: z.string(),
      tenant: z.string(),
      admin: z.boolean(),
      on_behalf_of: z.string().optional().describe("The person whom an agent acts for."),
    }),
    handle({ caller }) {
      const { name, tenant } = caller.role === "agent" ? caller.agent : caller.approver;
      if (caller.role === "approver") return { role: caller.role, name, tenant, admin: caller.approver.admin };
      return { role: caller.role, name, tenant, admin: false, on_behalf_of: caller.agent.actsFor };
    },
  }),
  route({
    method: "GET",
    path: "/openapi.json",
    who: "anyone",
    summary: "This description.",
    answers: z.looseObject({}),
    handle: () => (description ??= plain(openApiOf(ROUTES))),
  }),
];

let description: RawJson | undefined;

export function addApiRoutes(app: FastifyInstance, relay: Relay): void {
  app.decorateRequest("caller");
  for (const declared of ROUTES) {
    app.route<{ Params: Record<string, string>; Body: Buffer | undefined }>({
      method: declared.method,
      url: `/api/v1${declared.path}`,
      exposeHeadRoute: false,
      async onRequest(request) {
        if (declared.who === "anyone") return;
        request.setDecorator("caller", admit(declared.who, await authenticate(relay, request.headers.authorization)));
      },
      async handler(request, reply) {
        const left = new Cancellation();
        reply.raw.once("close", () => reply.raw.writableFinished || left.abort());
        await relay.pace.request(request.body?.length ?? 0, reply.raw);
        const raw = jsonOf(request.body);
        const answer = await declared.handle({
          relay,
          caller: request.getDecorator<Callers[keyof Callers]>("caller"),
          id: Object.values(request.params)[0] ?? "",
          query: parse(declared.query, { ...(request.query as object) }),
          body: parse(declared.body, raw.rounded()),
          raw,
          signal: left,
        });
        const { status, type, body } =
          answer instanceof Reply ? answer : new Reply(200, "application/json", writeJson(answer));
        return reply
          .code(status)
          .type(type)
          .headers({ "cache-control": "no-store", "x-content-type-options": "nosniff" })
          .send(body);
      },
    });
  }
}

function admit(who: keyof Callers, identity: Identity | undefined): Callers[keyof Callers] {
  if (!identity) throw new Problem(401, "unauthorized", "send a valid token as Authorization: Bearer <token>");
  if (who === "member") return identity;
  if (identity.role === "agent" && who === "agent") return identity.agent;
  if (identity.role === "approver" && (who === "approver" || (who === "admin" && identity.approver.admin)))
    return identity.approver;
  throw new Problem(403, "forbidden", `only an ${who} may do this, and this is an ${identity.role}'s token`);
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

function jsonOf(body: Buffer | undefined): RawJson {
  if (!body?.length) return EMPTY_OBJECT;
  let json: RawJson;
  try {
    json = RawJson.parse(utf8.decode(body));
  } catch {
    throw new Problem(400, "invalid_request", "the body is not JSON in UTF-8");
  }
  if (json.repeatsKey) throw new Problem(400, "invalid_request", "the body repeats a key");
  return json;
}

function parse(schema: z.ZodType | undefined, input: unknown): unknown {
  const flaws: Flaw[] = [];
  const value = schema && parseAt(schema, input, [], flaws);
  if (flaws.length > 0) throw new Problem(400, "invalid_request", flaws.slice(0, 10).map(describeProblem).join("; "));
  return value;
}
