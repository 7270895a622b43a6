import { z } from "zod";
import { governExternal } from "../../sdk/authority/external.ts";
import { reportOutcome } from "../../sdk/authority/report.ts";
import { findExecution, resolve } from "../../sdk/authority/resolve.ts";
import { executionView, viewExecution } from "../../sdk/authority/views.ts";
import { OUTCOMES, RESOLUTIONS } from "../../sdk/evidence/certificate.ts";
import { listExecutions } from "../../sdk/store/read-executions.ts";
import { agentScope } from "../auth/agent-scope.ts";
import { scopeOf } from "../auth/identity.ts";
import { bindBody, callBody, certificateView, decisionView, plain } from "./call-body.ts";
import { Problem } from "./problem.ts";
import { note, page, pageOf, pageQuery, route, type Route } from "./route.ts";

const certified = executionView.extend({ certificate: certificateView });

export const executionRoutes: readonly Route[] = [
  route({
    method: "POST",
    path: "/executions",
    who: "agent",
    summary:
      "Govern a call that the caller runs itself. An ALLOW spends its approval; a BLOCK is answered with 200 too.",
    body: callBody.extend({ approval_id: z.string().nullish(), idempotency_key: z.string().nullish() }),
    answers: decisionView,
    async handle(asked) {
      const { approval_id, idempotency_key } = asked.body;
      const call = await bindBody(asked, true);
      return plain(
        await governExternal(asked.relay.authority, call, approval_id ?? undefined, idempotency_key ?? undefined),
      );
    },
  }),
  route({
    method: "POST",
    path: "/executions/:id/outcome",
    who: "agent",
    summary: "Report how a call that the caller ran has ended.",
    body: z.strictObject({
      outcome: z.enum(OUTCOMES),
      result: z
        .unknown()
        .optional()
        .describe("Only its digest is recorded, and any labels that its rule takes from it."),
      result_digest: z
        .string()
        .regex(/^sha256:[0-9a-f]{64}$/)
        .optional()
        .describe("In place of `result`."),
    }),
    answers: certified,
    async handle({ relay: { authority }, caller, id, body, raw }) {
      const scope = agentScope(caller);
      const json = raw.get("result")?.text;
      if (json !== undefined && body.result_digest !== undefined) {
        throw new Problem(400, "invalid_request", "give result or result_digest, not both");
      }
      const answer = json === undefined ? undefined : ({ kind: "result", json } as const);
      const certificate = await reportOutcome(authority, scope, id, {
        outcome: body.outcome,
        answer,
        resultDigest: body.result_digest,
      });
      return { ...viewExecution(await findExecution(authority, scope, id)), certificate: plain(certificate) };
    },
  }),
  route({
    method: "GET",
    path: "/executions",
    who: "member",
    summary: "List executions, newest first. An agent sees its own.",
    query: z.strictObject({
      outcome: z.enum(["DISPATCHED", ...OUTCOMES]).optional(),
      unresolved: z
        .stringbool()
        .optional()
        .describe("Only unknown outcomes that block their call until they are resolved."),
      ...pageQuery,
    }),
    answers: pageOf(executionView),
    async handle({ relay, caller, query }) {
      return page(await listExecutions(relay.authority.store.database, scopeOf(caller), query, query), viewExecution);
    },
  }),
  route({
    method: "GET",
    path: "/executions/:id",
    who: "member",
    summary: "Read an execution.",
    answers: executionView,
    handle: async ({ relay, caller, id }) => viewExecution(await findExecution(relay.authority, scopeOf(caller), id)),
  }),
  route({
    method: "POST",
    path: "/executions/:id/resolve",
    who: "approver",
    summary: "Say whether a call whose outcome is unknown did run.",
    body: z.strictObject({ resolution: z.enum(RESOLUTIONS), note }),
    answers: certified,
    async handle({ relay: { authority }, caller, id, body }) {
      const certificate = await resolve(authority, caller, id, body.resolution, body.note);
      return {
        ...viewExecution(await findExecution(authority, { tenant: caller.tenant }, id)),
        certificate: plain(certificate),
      };
    },
  }),
];
