/** Puts a call to the policy in force. */
import { targetOf } from "../binding/call-kind.ts";
import type { JsonObject } from "../binding/json.ts";
import { readWhenUsed } from "../json/read-when-used.ts";
import { actsForIn } from "../policy/acts-for.ts";
import type { CallNames, KeptCall } from "../keys/kept-call.ts";
import { valuesIn } from "../policy/bound-state.ts";
import { rulingAfter } from "../policy/reach.ts";
import { diskOf } from "../policy/reported-disk.ts";
import { mayRun, type Question, type Verdict } from "../policy/verdict.ts";
import type { ApprovalRow } from "../store/rows.ts";
import { readStored, type BoundCall } from "./call.ts";
import type { Kernel } from "./kernel.ts";

/** A verdict, and how a certificate cites it. */
export interface Ruling {
  readonly verdict: Verdict;
  readonly policy: { readonly digest: string; readonly rule: string };
}

type Ruler = Pick<Kernel, "rulebook" | "clock">;

interface RuledCall extends Pick<BoundCall, "args" | "actsFor" | "state" | "lookup"> {
  readonly columns: CallNames;
  readonly names?: BoundCall["names"];
  readonly isStored?: true;
  readonly tool: Pick<BoundCall["tool"], "annotations">;
  readonly caller: Pick<BoundCall["caller"], "attributesJson" | "disk">;
}

export function ruleOn(ruler: Ruler & Pick<Kernel, "keyring">, call: RuledCall, mayObserve = false): Ruling {
  const { policy, isSecret } = ruler.rulebook;
  const decided = policy.decide(questionOf(ruler, call));
  const verdict = (mayObserve && decided.observing) || decided;
  const cited = { digest: policy.digest, rule: verdict.rule };
  if (!mayRun(verdict) || !verdict.record) return { verdict, policy: cited };
  const { record } = verdict;
  // A certificate is kept for ever and shown to outsiders, so a call is blocked sooner than labelled with a secret.
  const [secret] = Object.entries(record.labels).find(([, text]) => isSecret?.(text, call.columns.server)) ?? [];
  const labels = ruler.keyring.blinder.labels(call.columns.tenant_id, record.labels, record.privateNames);
  if (secret === undefined) return { verdict: { ...verdict, record: { ...record, labels } }, policy: cited };
  const message = `record.${secret}: a label cannot hold a secret`;
  return { verdict: { action: "error", rule: verdict.rule, message }, policy: cited };
}

/** The same for a request's stored call, with whom escalating has added. */
export function ruleAgain(
  ruler: Ruler & Pick<Kernel, "keyring">,
  approval: ApprovalRow,
  request: KeptCall,
  args = readWhenUsed(request.arguments_json),
): Ruling {
  return rulingAfter(approval.waited_ms, ruleOn(ruler, asStored(approval, request, args)));
}

export function asStored(columns: CallNames, request: KeptCall, args: JsonObject): RuledCall {
  return {
    columns,
    args,
    actsFor: actsForIn(readStored(request.attributes_json)),
    tool: { annotations: readStored(request.annotations_json) },
    caller: { attributesJson: request.attributes_json, disk: diskOf(request.disk) },
    state: request.state,
    isStored: true,
  };
}

/** What a rule's condition sees of a call, and an allowance's too. */
export function questionOf({ rulebook, clock }: Ruler, call: RuledCall): Question {
  const { columns, args, names, tool, caller, actsFor } = call;
  return {
    server: columns.server,
    ...targetOf(columns.tool, args),
    args,
    names,
    fileSystem: caller.disk ?? rulebook.fileSystemOf?.(columns.server, caller.attributesJson),
    agent: columns.principal_id,
    tenant: columns.tenant_id,
    actsFor: actsFor?.person,
    account: actsFor?.account,
    annotations: tool.annotations,
    state: valuesIn(call.state),
    isStored: call.isStored,
    lookupFor: call.lookup?.rule,
    now: new Date(clock.now()),
  };
}
