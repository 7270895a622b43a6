import { z } from "zod";
import { releaseIfCovered } from "../../sdk/authority/allowance/give.ts";
import { ask } from "../../sdk/authority/ask.ts";
import type { Approver } from "../../sdk/authority/authority.ts";
import { close } from "../../sdk/authority/close.ts";
import type { Stopped } from "../../sdk/authority/decision.ts";
import { viewDecision } from "../../sdk/authority/external.ts";
import { awaitApproval, findApproval } from "../../sdk/authority/review.ts";
import { approvalView, viewApproval, type ApprovalView } from "../../sdk/authority/views.ts";
import { approve } from "../../sdk/authority/vote.ts";
import { writeJson } from "../../sdk/binding/raw-json.ts";
import { assertionSchema } from "../../sdk/evidence/passkey/format.ts";
import type { ReasonCode } from "../../sdk/evidence/reason-codes.ts";
import { durationBetween } from "../../sdk/policy/duration.ts";
import type { Closing } from "../../sdk/store/close-approval.ts";
import { listApprovals } from "../../sdk/store/read-approvals.ts";
import { APPROVAL_STATUSES } from "../../sdk/store/rows.ts";
import { scopeOf } from "../auth/identity.ts";
import { plainPeer } from "../relay/peer.ts";
import { present } from "../relay/present.ts";
import type { Relay } from "../relay/relay.ts";
import { resume } from "../relay/resume.ts";
import { bindBody, callBody, plain } from "./call-body.ts";
import { Problem } from "./problem.ts";
import { note, page, pageOf, pageQuery, Reply, route, type Route } from "./route.ts";

const wait = durationBetween("0s", "60s");

const REFUSALS: Partial<Record<ReasonCode, number>> = {
  invalid_arguments: 400,
  unknown_server: 404,
  unknown_tool: 404,
  approval_denied: 409,
  rate_limited: 429,
  upstream_unavailable: 503,
};

function refusal(stopped: Stopped): Problem {
  const decision = viewDecision(stopped);
  const [code = "policy_denied"] = decision.reason_codes;
  return new Problem(REFUSALS[code] ?? 403, code, decision.message, { decision: plain(decision) });
}

async function current({ authority }: Relay, { tenant }: Pick<Approver, "tenant">, id: string): Promise<ApprovalView> {
  return viewApproval(authority, await findApproval(authority, { tenant }, id));
}

function closingRoute(verb: string, closing: Closing, summary: string): Route {
  return route({
    method: "POST",
    path: `/approvals/:id/${verb}`,
    who: "approver",
    summary,
    body: z.strictObject(closing === "lift" ? {} : { note }),
    answers: approvalView,
    async handle({ relay, caller, id, body }) {
      await close(relay.authority, caller, closing, id, (body as { note?: string }).note);
      return current(relay, caller, id);
    },
  });
}

export const approvalRoutes: readonly Route[] = [
  route({
    method: "POST",
    path: "/approvals",
    who: "agent",
    summary: "Ask for approval of a call (201), or join the request that is open for it (200).",
    body: callBody,
    answers: approvalView,
    async handle(asked) {
      const call = await bindBody(asked, false);
      if ("kind" in call) throw refusal(call);
      const opened = await ask(asked.relay.authority, call);
      if (opened.kind !== "asked") throw refusal(opened);
      if (opened.hasAllowances) await releaseIfCovered(asked.relay.authority, call, opened.approvalId);
      const approval = await current(asked.relay, asked.caller, opened.approvalId);
      return new Reply(opened.created ? 201 : 200, "application/json", writeJson(approval));
    },
  }),
  route({
    method: "GET",
    path: "/approvals",
    who: "member",
    summary: "List approvals, newest first. An agent sees its own.",
    query: z.strictObject({ status: z.enum(APPROVAL_STATUSES).optional(), ...pageQuery }),
    answers: pageOf(approvalView),
    async handle({ relay: { authority }, caller, query }) {
      const found = await listApprovals(authority.store.database, scopeOf(caller), query.status, query);
      return page(found, (row) => viewApproval(authority, row));
    },
  }),
  route({
    method: "GET",
    path: "/approvals/:id",
    who: "member",
    summary: "Read an approval.",
    query: z.strictObject({ wait: wait.default(0).describe("Wait this long, up to 60s, while it is pending.") }),
    answers: approvalView,
    async handle({ relay: { authority }, caller, id, query, signal }) {
      return viewApproval(authority, await awaitApproval(authority, scopeOf(caller), id, query.wait, signal));
    },
  }),
  route({
    method: "POST",
    path: "/approvals/:id/approve",
    who: "approver",
    summary: "Vote for a pending request. It is granted once its rule's quorum is met.",
    body: z.strictObject({
      intent_digest: z.string().describe("The digest of the call that the person saw."),
      note,
      passkey: assertionSchema.optional().describe("A WebAuthn assertion, which a rule with requirePasskey demands."),
    }),
    answers: approvalView,
    async handle({ relay, caller, id, body }) {
      const vote = { approvalId: id, intentDigest: body.intent_digest, note: body.note, passkey: body.passkey };
      await approve(relay.authority, caller, vote);
      return current(relay, caller, id);
    },
  }),
  closingRoute("deny", "denial", "Deny a pending request. The agent gets the note."),
  closingRoute("revoke", "revocation", "Revoke an approval that has not been used."),
  closingRoute("lift", "lift", "End a denial early, so that the agent may ask again."),
  route({
    method: "POST",
    path: "/approvals/:id/execute",
    who: "agent",
    summary: "Run the stored call once it is approved, or get the result of its one execution.",
    body: z.strictObject({
      wait: wait.optional().describe("How long to wait for a person. Default: the agent's hold."),
    }),
    answers: z.object({
      decision: z.looseObject({ status: z.string(), reason_codes: z.array(z.string()), replayed: z.boolean() }),
      result: z.looseObject({}).nullable().describe("The tool result, as an MCP client would get it."),
      error: z.looseObject({}).optional().describe("The upstream's JSON-RPC error, if that was its answer."),
    }),
    async handle({ relay, caller, id, body, signal }) {
      const ended = await resume(relay, plainPeer(caller, signal), { approvalId: id, hold: body.wait ?? caller.hold });
      if (ended.kind === "task" || ended.kind === "input_required")
        throw new Error("this caller takes only final answers");
      if (ended.decision.reason_codes.includes("approval_not_found")) {
        throw new Problem(404, "approval_not_found", "there is no approval with that id");
      }
      const answer = present(ended, "legacy", false);
      return {
        decision: ended.decision,
        ...(answer.kind === "result" ? { result: answer.result } : { result: null, error: answer.error }),
      };
    },
  }),
];
