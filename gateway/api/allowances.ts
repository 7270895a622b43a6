import { z } from "zod";
import { checkOffer, giveAllowance } from "../../sdk/authority/allowance/give.ts";
import { findAllowance, revokeAllowance } from "../../sdk/authority/allowance/revoke.ts";
import { allowanceView, viewAllowance, type AllowanceView } from "../../sdk/authority/allowance/view.ts";
import type { Approver } from "../../sdk/authority/authority.ts";
import { findApproval } from "../../sdk/authority/review.ts";
import { writeJson } from "../../sdk/binding/raw-json.ts";
import { durationBetween } from "../../sdk/policy/duration.ts";
import { suggestCondition } from "../../sdk/policy/suggest.ts";
import { listAllowances } from "../../sdk/store/read-allowances.ts";
import type { Relay } from "../relay/relay.ts";
import { note, page, pageOf, pageQuery, Reply, route, type Route } from "./route.ts";

/** Anything longer or larger belongs in a rule, where it is reviewed. */
export const allowanceFields = {
  when: z.string().trim().min(1).max(4000).optional().describe("A CEL condition. It has to be true of this call."),
  for: durationBetween("1s", "24h").prefault("1h").describe("How long it lasts, with or without `calls`."),
  calls: z.int().min(1).max(10_000).optional().describe("It ends after so many calls, this one included."),
};

async function current({ authority }: Relay, { tenant }: Approver, id: string): Promise<AllowanceView> {
  return viewAllowance(authority, await findAllowance(authority, tenant, id));
}

export const allowanceRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/approvals/:id/allow",
    who: "approver",
    summary: "Check that you may give an allowance from this pending request, and get a suggested condition.",
    answers: z.object({ suggested_when: z.string().nullable() }),
    async handle({ relay: { authority }, caller, id }) {
      const approval = await findApproval(authority, { tenant: caller.tenant }, id);
      const { call } = await checkOffer(authority, caller, approval);
      return { suggested_when: suggestCondition(call.args) ?? null };
    },
  }),
  route({
    method: "POST",
    path: "/approvals/:id/allow",
    who: "approver",
    summary: "Allow this request's tool for its agent, for a time or a number of calls (201).",
    body: z.strictObject({
      intent_digest: z.string().describe("The digest of the call that the person saw."),
      ...allowanceFields,
      note,
    }),
    answers: allowanceView.extend({ released: z.array(z.uuid()).describe("The requests that no longer wait.") }),
    async handle({ relay, caller, id, body: { intent_digest: intentDigest, for: duration, ...rest } }) {
      const given = await giveAllowance(relay.authority, caller, { ...rest, approvalId: id, intentDigest, duration });
      const allowance = await current(relay, caller, given.id);
      return new Reply(201, "application/json", writeJson({ ...allowance, released: given.released }));
    },
  }),
  route({
    method: "GET",
    path: "/allowances",
    who: "approver",
    summary: "List the allowances that are in force, newest first.",
    query: z.strictObject({ all: z.stringbool().default(false).describe("Those that have ended too."), ...pageQuery }),
    answers: pageOf(allowanceView),
    async handle({ relay: { authority }, caller, query }) {
      const found = await listAllowances(authority.store.database, caller.tenant, query.all, query);
      return page(found, (row) => viewAllowance(authority, row));
    },
  }),
  route({
    method: "GET",
    path: "/allowances/:id",
    who: "approver",
    summary: "Read an allowance.",
    answers: allowanceView,
    handle: ({ relay, caller, id }) => current(relay, caller, id),
  }),
  route({
    method: "POST",
    path: "/allowances/:id/revoke",
    who: "approver",
    summary: "End an allowance. Once this answers, no further call starts under it, on any replica.",
    body: z.strictObject({}),
    answers: allowanceView,
    async handle({ relay, caller, id }) {
      await revokeAllowance(relay.authority, caller, id);
      return current(relay, caller, id);
    },
  }),
];
