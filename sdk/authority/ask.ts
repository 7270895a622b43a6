import { v7 as newId } from "uuid";
import { StoreUnavailable } from "../errors.ts";
import { waitAgain } from "../store/allowances.ts";
import { expireApprovalOf } from "../store/close-approval.ts";
import { coverOf } from "./allowance/cover.ts";
import type { Authority } from "./authority.ts";
import { block } from "./block.ts";
import type { Call } from "./call.ts";
import { certifyPolicy } from "./certify.ts";
import { withdraw } from "./close.ts";
import type { Stopped } from "./decision.ts";
import { openGrant, satisfies } from "./grant.ts";
import { labelsOf } from "./labels.ts";
import type { Permit } from "./next-step.ts";
import { overLimit } from "./rate-limits.ts";
import { readPosition, showedLatest } from "./rations.ts";
import * as why from "./reasons.ts";
import { rule } from "./ruling.ts";
import { sealRequest, type Concerns } from "./stored-request.ts";

export interface Asked {
  readonly kind: "asked";
  readonly approvalId: string;
  /** False when an identical request was open already. */
  readonly created: boolean;
  /** The agent has allowances for this tool, and one may cover the new request. */
  readonly hasAllowances?: boolean;
}

const MAX_LOSSES = 20;

/**
 * Asks for approval of a call without running it, or joins the request that is open. Throws StoreUnavailable.
 * `amountComesBack` means that its budget still counts an earlier attempt, which is about to be resolved as not run.
 */
export async function ask(
  authority: Authority,
  call: Call,
  { amountComesBack = false } = {},
): Promise<Asked | Stopped> {
  const { database } = authority.store;
  await certifyPolicy(authority, call.caller.tenantId);
  for (let losses = 0; losses < MAX_LOSSES; losses++) {
    const { verdict, policy } = rule(authority, call.columns, call.args, call.tool.annotations, call.actsFor);
    const limited = losses === 0 && (await overLimit(authority, call.columns, verdict));
    if (limited) return block(authority, call, [limited], { policy });
    const { objections = [] } = call;
    if (verdict.action === "deny" || verdict.action === "error" || objections.length > 0) {
      return block(authority, call, [...objections, ...why.policyReasons(verdict)], { policy });
    }
    const position = await readPosition(authority, call.columns, verdict, undefined, null);
    const { approval, denial, stop, allowances, pending } = position.standing;
    if (stop) return block(authority, call, [why.stopped(stop)], { policy });
    const unfit = call.vet?.();
    if (unfit) return block(authority, call, [unfit], { policy });
    if (denial) {
      const reason = denial.replaced_by ? why.replaced(denial.replaced_by, denial.note) : why.denied(denial.note);
      const stopped = await block(authority, call, [reason], { policy });
      return { ...stopped, approvalId: denial.id };
    }
    // No approval could let it run, so nobody is asked.
    const overBudget = position.obstacles.find(({ code }) => code === "budget_exceeded");
    if (overBudget && !amountComesBack) return block(authority, call, [overBudget], { policy });
    if (approval?.status === "expired") {
      await expireApprovalOf(database, call.columns.call_key);
    } else if (approval?.status === "allowed" && !coverOf(authority, call, position)) {
      await waitAgain(database, approval.id);
    } else if (approval) {
      const grant = openGrant(authority, approval, call);
      if (!grant || (showedLatest(authority, position) && (await satisfies(authority, grant, verdict.terms))))
        return { kind: "asked", approvalId: approval.id, created: false };
      await withdraw(authority, approval, verdict.rule);
    } else if (pending >= authority.rulebook.pendingApprovals) {
      return block(authority, call, [why.tooManyPending(authority.rulebook.pendingApprovals)], { policy });
    } else {
      const approvalId = await openRequestFor(authority, call, verdict, position.concerns);
      if (approvalId !== undefined)
        return { kind: "asked", approvalId, created: true, hasAllowances: allowances !== null };
    }
  }
  throw new StoreUnavailable("the database turned down every attempt to record this request");
}

/** The new request's id. Undefined when an identical one got in first, or the agent has too many. */
export async function openRequestFor(
  authority: Authority,
  call: Call,
  permit: Permit,
  concerns?: Concerns,
): Promise<string | undefined> {
  const id = newId();
  const { columns } = call;
  const opened = await authority.store.openings.commit({
    id,
    ...columns,
    request: sealRequest(authority, id, call, concerns),
    rule: permit.rule,
    quorum: permit.terms.quorum,
    ttl_ms: permit.terms.ttl,
    ...labelsOf(permit),
    retention_ms: permit.retention,
    max_pending: authority.rulebook.pendingApprovals,
  });
  if (!opened) return undefined;
  const { tenant_id: tenant, principal_id: agent, server, tool } = columns;
  authority.log.info({ approvalId: id, tenant, agent, server, tool }, "a call waits for approval");
  return id;
}
