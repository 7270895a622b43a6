/** Where output contracts meet a call: before it is sent, while it runs, and when it has been answered. */
import { block } from "../../sdk/authority/block.ts";
import type { Reason, Stopped } from "../../sdk/authority/decision.ts";
import type { Withheld } from "../../sdk/authority/ending.ts";
import { rule } from "../../sdk/authority/ruling.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import type { Execution } from "../../sdk/store/rows.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import { judgeReply, judgeRequest, type Case } from "../contracts/judge.ts";
import { Rejection, rejectionResult } from "../contracts/rejection.ts";
import type { Reply } from "../upstream/exchange.ts";
import type { Bound } from "./bind.ts";
import type { Flight } from "./flight.ts";
import type { Peer } from "./peer.ts";
import type { Relay } from "./relay.ts";
import { decisionAfter, type Answered } from "./relayed.ts";

const MAX_DETAIL = 2000;

export function hasContract({ call, target }: Bound): boolean {
  return target.connection.server.contracts.has(call.tool.name);
}

function caseOf({ authority }: Relay, { call, target }: Bound): Case {
  const { contracts, checkOutputSchema } = target.connection.server;
  const outputSchema = checkOutputSchema ? target.pinned?.validator("outputSchema") : undefined;
  return { call, contract: contracts.get(call.tool.name), outputSchema, now: new Date(authority.store.clock.now()) };
}

/** Logs a rejection, and gives its detail as operators may see it. */
function report(
  { log }: Relay,
  { call: { columns } }: Bound,
  { kind, message }: Rejection,
  executionId?: string,
): string {
  const { tenant_id: tenant, principal_id: agent, server, tool } = columns;
  const cause = message.slice(0, MAX_DETAIL).toWellFormed();
  log.warn({ tenant, agent, server, tool, executionId, kind, cause }, "an output contract rejected a call");
  return cause;
}

/** Why the contract does not let this call be sent, if it does not. */
export function unfitReason(relay: Relay, bound: Bound): Reason | undefined {
  const rejection = judgeRequest(caseOf(relay, bound));
  if (rejection) report(relay, bound, rejection);
  return rejection && { code: rejection.kind, message: "" };
}

/** Stops an unfit call before anyone is asked to approve it. A call that is refused anyway is left to `govern`. */
export function stopIfUnfit(relay: Relay, bound: Bound): Promise<Stopped> | undefined {
  if (!hasContract(bound) || bound.target.objections.length > 0) return undefined;
  const { call } = bound;
  const { verdict, policy } = rule(relay.authority, call.columns, call.args, call.tool.annotations, call.actsFor);
  const reason = verdict.action === "allow" || verdict.action === "approve" ? unfitReason(relay, bound) : undefined;
  return reason && block(relay.authority, call, [reason], { policy });
}

/** Under a contract, a server that is down is one more way of having no evidence. */
export function asContractSays(server: UpstreamSettings | undefined, tool: string, reason: Reason): Reason {
  const covered = reason.code === "upstream_unavailable" && server?.contracts.has(tool);
  return covered ? { code: "PROVIDER_UNAVAILABLE", message: "" } : reason;
}

/**
 * Closes each route by which a server's unchecked words could reach the caller before its answer is judged: progress,
 * logs and questions. On a shared stream these cannot always be tied to one call, so none of that server's has logs.
 */
export function muffled(server: UpstreamSettings, tool: string | undefined, peer: Peer): Peer {
  if (server.contracts.size === 0) return peer;
  const quiet = { ...peer, onNotification: undefined, logLevel: undefined, ask: undefined };
  return tool !== undefined && server.contracts.has(tool) ? { ...quiet, onProgress: undefined } : quiet;
}

/** The reply to pass on, and what stands in for it if it is withheld. */
export function judged(
  relay: Relay,
  { peer, bound, permit }: Flight,
  reply: Reply,
): { reply: Reply; withheld?: Withheld } {
  const { execution } = permit;
  // That the call may have run matters more than that there is no evidence.
  if (reply.kind === "lost" && !execution.repeatable) return { reply };
  const verdict = judgeReply(caseOf(relay, bound), reply);
  if (!(verdict instanceof Rejection)) return { reply: verdict };
  const detail = report(relay, bound, verdict, execution.id);
  const ran = reply.kind === "not_sent" ? "no" : reply.kind === "lost" ? "unknown" : "yes";
  const { text } = rejectionResult(
    verdict.kind,
    { ran, approvalId: execution.approval_id, executionId: execution.id },
    peer.era,
  );
  return { reply, withheld: { kind: "withheld", json: text, rejection: verdict.kind, detail } };
}

export function withheldAs(
  withheld: Withheld,
  execution: Execution,
  proof: string | null | undefined,
  replayed = false,
): Answered {
  const decision = {
    ...decisionAfter("INDETERMINATE", execution, proof, replayed),
    reason_codes: [withheld.rejection],
  };
  return { kind: "answered", decision, answer: { kind: "result", result: RawJson.trusted(withheld.json) } };
}
