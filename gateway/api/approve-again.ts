import { z } from "zod";
import { approveAgain, checkRenewal } from "../../sdk/authority/approve-again.ts";
import { findExecution } from "../../sdk/authority/resolve.ts";
import { findApproval } from "../../sdk/authority/review.ts";
import { approvalView, executionView, viewApproval, viewExecution } from "../../sdk/authority/views.ts";
import { certificateView, plain } from "./call-body.ts";
import { note, route, type Route } from "./route.ts";

export const approveAgainRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/executions/:id/approve-again",
    who: "approver",
    summary: "Check that you may approve this call again, and learn what its rule now needs.",
    answers: z.object({ quorum: z.int(), require_passkey: z.boolean() }),
    async handle({ relay: { authority }, caller, id }) {
      const execution = await findExecution(authority, { tenant: caller.tenant }, id);
      const { quorum, requirePasskey = false } = (await checkRenewal(authority, caller, execution)).permit.terms;
      return { quorum, require_passkey: requirePasskey };
    },
  }),
  route({
    method: "POST",
    path: "/executions/:id/approve-again",
    who: "approver",
    summary: "Resolve an unknown outcome as not_executed, open a new request for its stored call, and vote for that.",
    body: z.strictObject({ intent_digest: z.string().describe("The digest of the call that the person saw."), note }),
    answers: z.object({ execution: executionView, certificate: certificateView, approval: approvalView }),
    async handle({ relay: { authority }, caller, id, body }) {
      const renewal = { executionId: id, intentDigest: body.intent_digest, note: body.note };
      const { approvalId, certificate } = await approveAgain(authority, caller, renewal);
      const scope = { tenant: caller.tenant };
      return {
        execution: viewExecution(await findExecution(authority, scope, id)),
        certificate: plain(certificate),
        approval: viewApproval(authority, await findApproval(authority, scope, approvalId)),
      };
    },
  }),
];
