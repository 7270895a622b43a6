import type { JsonObject } from "../binding/json.ts";
import type { Verdict } from "../policy/verdict.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import { withoutSecretLabels } from "./labels.ts";
import type { ActsFor } from "./call.ts";

/** A verdict, and how a certificate cites it. */
export interface Ruling {
  readonly verdict: Verdict;
  readonly policy: { readonly digest: string; readonly rule: string };
}

/** What the policy in force says of a call, now. */
export function rule(
  authority: Authority,
  call: CallColumns,
  args: JsonObject,
  annotations: JsonObject,
  actsFor: ActsFor | undefined,
): Ruling {
  const { policy } = authority.rulebook;
  const verdict = policy.decide({
    kind: "tool",
    server: call.server,
    name: call.tool,
    args,
    agent: call.principal_id,
    tenant: call.tenant_id,
    actsFor: actsFor?.person,
    account: actsFor?.account,
    annotations,
    now: new Date(authority.store.clock.now()),
  });
  return {
    verdict: withoutSecretLabels(authority, call, verdict),
    policy: { digest: policy.digest, rule: verdict.rule },
  };
}
