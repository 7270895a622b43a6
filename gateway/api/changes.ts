import { z } from "zod";
import { approveChange } from "../../sdk/authority/change.ts";
import { findApproval } from "../../sdk/authority/review.ts";
import { approvalView, viewApproval } from "../../sdk/authority/views.ts";
import { Conflict } from "../../sdk/errors.ts";
import { editCall } from "../relay/edit.ts";
import { note, route, type Route } from "./route.ts";

export const changeRoutes: readonly Route[] = [
  route({
    method: "POST",
    path: "/approvals/:id/change",
    who: "approver",
    summary: "Deny a pending request, and open the edited call with the caller's vote. Answers with the new request.",
    body: z.strictObject({
      intent_digest: z.string().describe("The digest of the original call, which the person saw."),
      arguments: z.looseObject({}).describe("All of the edited call's arguments. Their text is kept exactly."),
      note,
    }),
    answers: approvalView,
    async handle({ relay, caller, id, body, raw }) {
      const { authority } = relay;
      const change = await editCall(relay, caller, id, raw.get("arguments")?.text ?? "");
      if (body.intent_digest !== change.original.digests.intent) {
        throw new Conflict("intent_digest_mismatch", "intent_digest is not the digest of this request");
      }
      const edited = await approveChange(authority, caller, change, body.note);
      return viewApproval(authority, await findApproval(authority, { tenant: caller.tenant }, edited));
    },
  }),
];
