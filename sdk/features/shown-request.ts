/**
 * A request as it is shown. One page asks about it many times, and a large one is slow to open, so what was opened is kept
 * for as long as the row that was read. The kernel never uses this: it opens a request itself.
 */
import type { Kernel } from "../core/kernel.ts";
import { unsealRequest, type StoredRequest } from "../core/request.ts";
import { ruleAgain, type Ruling } from "../core/ruling.ts";
import { readWhenUsed } from "../json/read-when-used.ts";
import type { KeptCall } from "../keys/kept-call.ts";
import { remembered } from "../remembered.ts";
import type { ApprovalRow } from "../store/rows.ts";

const opened = new WeakMap<Buffer, StoredRequest | undefined>();

export const shownRequest: typeof unsealRequest = (kernel, approval) => {
  if (!approval.request) return undefined;
  if (!opened.has(approval.request)) opened.set(approval.request, unsealRequest(kernel, approval));
  return opened.get(approval.request);
};

export const shownArguments = remembered((request: KeptCall) => readWhenUsed(request.arguments_json));

/** By the rules of today. Undefined if the request can no longer be read. */
export function shownRuling(kernel: Kernel, approval: ApprovalRow): Ruling | undefined {
  const request = shownRequest(kernel, approval);
  return request && ruleAgain(kernel, approval, request, shownArguments(request));
}

/** Whether this request waits, under a rule that now takes only a passkey. */
export function needsPasskey(kernel: Kernel, approval: ApprovalRow): boolean {
  const verdict = approval.status === "pending" ? shownRuling(kernel, approval)?.verdict : undefined;
  return verdict !== undefined && "terms" in verdict && verdict.terms.requirePasskey === true;
}
