/** The front door for a coding agent's hook. The hook reads the disk anew for each post, so none of it is old when a call starts. */
import { z } from "zod";
import { observedSchema } from "../../sdk/evidence/certificate.ts";
import type { NotSent } from "../../sdk/features/blocks.ts";
import { ReportedDisk } from "../../sdk/policy/reported-disk.ts";
import { consoleLink } from "../notify/links.ts";
import { bindBody, callBody } from "./call-body.ts";
import { invalidRequest } from "./problem.ts";
import type { ApiRoom } from "./room.ts";
import { route, type Route } from "./route.ts";

/** Milliseconds. A longer hold is several posts, so the hook can tell a gateway that waits from one that hangs. */
const LONGEST_WAIT = 3000;

const hookAnswer = z.discriminatedUnion("status", [
  z.object({ status: z.literal("need"), questions: z.array(z.string()) }),
  z.object({ status: z.literal("waiting"), approval_id: z.uuid() }),
  z.object({
    status: z.literal("allowed"),
    execution_id: z.uuid(),
    observed: z.nullish(observedSchema),
    ticket: z.string().optional(),
  }),
  z.object({ status: z.literal("denied"), message: z.string().describe("For the model.") }),
]);
export type HookAnswer = z.infer<typeof hookAnswer>;
export type Allowed = Extract<HookAnswer, { status: "allowed" }>;

const ticketOrder = z.strictObject({
  id: z.string().regex(/^[0-9a-f]{32}$/),
  client: z.int32().positive().describe("Gemini CLI's process id."),
  folder: z
    .string()
    .regex(/^\/[^\0]*$/)
    .max(900)
    .describe("Where the hook keeps its own link."),
  spares: z.boolean(),
});
export type TicketOrder = z.infer<typeof ticketOrder>;
/** Throws if there can be none. What it returns makes the ticket, and gives its path. */
export type PrepareTicket = (order: TicketOrder) => (isObserved: boolean) => string;

export const hookRoutes: readonly Route[] = [
  route({
    method: "POST",
    path: "/hooks/call",
    who: "agent",
    summary: "Govern a coding agent's own tool. After `need` or `waiting`, post it again.",
    body: callBody.pick({ server: true, tool: true, arguments: true, state: true }).extend({
      attributes: z.strictObject({ cwd: z.string().min(1), project: z.string() }),
      disk: z
        .record(z.string(), z.union([z.boolean(), z.array(z.boolean()), z.array(z.string()), z.null()]))
        .describe("The answer to each question so far."),
      answers_more: z.boolean().describe("With false, a question that has no answer leaves the call to a person."),
      approval_id: z.uuid().optional().describe("The request that it is waiting for."),
      ticket: ticketOrder.optional().describe("Asks the service for a ticket, if it allows this call of Gemini CLI."),
      waited_ms: z.number().min(0),
      time_left_ms: z.number().describe("How much longer it can wait."),
    }),
    answers: hookAnswer,
    async handle(asked): Promise<HookAnswer> {
      const { room, caller, body, signal } = asked;
      const { calls, lifetime } = room.relay;
      if (body.ticket && !room.prepareTicket) throw invalidRequest("only the service's gateway makes tickets");
      const makeTicket = body.ticket && room.prepareTicket?.(body.ticket);
      const bound = await bindBody(asked, true);
      if ("kind" in bound) return denial(room, bound);
      const disk = new ReportedDisk({ ...body.attributes, answers: body.disk });
      const call = { ...bound, caller: { ...bound.caller, disk } };
      if (body.answers_more) await calls.rehearse(call);
      if (disk.unanswered.size > 0) return { status: "need", questions: [...disk.unanswered] };

      const claim = body.approval_id === undefined ? undefined : ({ id: body.approval_id, how: "awaited" } as const);
      const purpose = { kind: "run", runBy: "caller" } as const;
      const counted = claim !== undefined;
      const decision = await calls.submit({ call, purpose, actor: "agent", claim, counted, bound: "fresh", signal });
      if (decision.kind === "joined" || decision.kind === "bind_again" || decision.kind === "read_before") {
        throw new TypeError(`a call that its caller runs cannot end as ${decision.kind}`);
      }
      if (decision.kind === "started") {
        const { id, observed } = decision.permit.dispatch.execution;
        return { status: "allowed", execution_id: id, observed, ticket: makeTicket?.(Boolean(observed)) };
      }
      if (decision.kind !== "waiting") return denial(room, decision);

      const left = Math.floor(Math.min(caller.hold - body.waited_ms, body.time_left_ms));
      if (left <= 0 || lifetime.draining) return denial(room, await calls.certifyPending(decision));
      const { id, version } = decision.approval;
      await calls.approvalChanged(id, version, Math.min(left, LONGEST_WAIT), signal);
      // A gateway that is stopping takes no further post.
      if (lifetime.draining) return denial(room, await calls.certifyPending(decision));
      return { status: "waiting", approval_id: id };
    },
  }),
  route({
    method: "POST",
    path: "/hooks/unchecked",
    who: "agent",
    summary: "Raise an alert that a coding agent has run a tool which its hook never allowed.",
    body: z.strictObject({ server: z.string().max(256), tool: z.string().max(256) }),
    answers: z.object({}),
    async handle({ room, caller, body }) {
      await room.relay.calls.reportUnchecked(caller, body);
      return {};
    },
  }),
];

function denial({ settings }: ApiRoom, { kind, reasons, approvalId }: NotSent): HookAnswer {
  const why = reasons.map(({ message }) => message).join(" ");
  const message =
    kind === "pending"
      ? `ONCEOVER PENDING: This call has not run. ${why} Tell the user to decide it at ${consoleLink(settings, `calls/${approvalId}`)} ` +
        "and then repeat exactly this call. Do not try another way to do the same."
      : `ONCEOVER BLOCKED (${reasons.map(({ code }) => code).join(", ")}): This call has not run. ${why}`;
  return { status: "denied", message };
}
