import type { Rate } from "../policy/rate.ts";
import type { Verdict } from "../policy/verdict.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import { keyOf } from "./call.ts";
import type { Reason } from "./decision.ts";

/**
 * Counts a call against each limit that is set for it, and gives the reason if one is spent. The narrowest is asked
 * first, so that an agent over its own limit takes nothing from those that it shares a rule or a server with.
 */
export async function overLimit(
  authority: Authority,
  call: CallColumns,
  verdict: Verdict,
): Promise<Reason | undefined> {
  const { agent, server } = authority.rulebook.ratesOf(call);
  const permitted = verdict.action === "allow" || verdict.action === "approve";
  const limits: [scope: string, name: string, Rate | undefined][] = [
    ["agent", call.principal_id, agent],
    ["rule", verdict.rule, permitted ? verdict.rateLimit : undefined],
    ["server", call.server, permitted ? server : undefined],
  ];
  for (const [scope, name, rate] of limits) {
    const wait = rate ? await authority.store.buckets.take(keyOf(call.tenant_id, scope, name, rate.text), rate) : 0;
    if (wait === 0) continue;
    const message = `The rateLimit of ${scope} ${JSON.stringify(name)}, ${rate?.text}, is spent. Retry after ${Math.ceil(wait / 1000)} s.`;
    return { code: "rate_limited", message, retryAfter: wait };
  }
  return undefined;
}
