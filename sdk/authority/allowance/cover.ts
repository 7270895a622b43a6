/** Whether an allowance stands in for a person on this call. It is asked at every use, of the rules and people in force. */
import { contextDigest } from "../../binding/digests.ts";
import type { AllowanceTerms } from "../../evidence/certificate.ts";
import { sha256 } from "../../keys/sha256.ts";
import { compileCondition, ConditionError, variablesOf, type Condition } from "../../policy/condition.ts";
import type { Terms } from "../../policy/verdict.ts";
import type { AllowanceUse } from "../../store/allowances.ts";
import type { AllowanceRow } from "../../store/read-allowances.ts";
import type { Authority } from "../authority.ts";
import type { Call } from "../call.ts";
import { counts } from "../grant.ts";
import type { Position } from "../rations.ts";
import { readStored } from "../stored-request.ts";
import { openAllowance, openWords } from "./open.ts";

export interface Cover {
  /** The content hash of the allowance's certificate. */
  readonly hash: string;
  readonly use: AllowanceUse;
}

/** Undefined leaves the call to a person. Whatever else is in the call's way is no less so for a cover. */
export function coverOf(
  authority: Authority,
  call: Call,
  { verdict, standing, concerns }: Position,
): Cover | undefined {
  const { allowances, approval } = standing;
  if (!allowances || verdict.action !== "approve" || !isOnePersons(verdict.terms)) return undefined;
  // Its business key was used before, or its budget is spent. A person has to be shown that.
  if (concerns?.concerns.length) return undefined;
  if (approval && approval.status !== "pending" && approval.status !== "allowed") return undefined;

  const { tenant_id: tenant } = call.columns;
  const bound = boundTo(call);
  for (const row of allowances) {
    const allowance = openAllowance(authority, tenant, row);
    if (!allowance) continue;
    const { terms } = allowance;
    const isInForce = authority.store.clock.now() < Date.parse(terms.expires_at) && hasCallsLeft(terms, row);
    const isTheirs =
      isSameRule(authority, terms, verdict.rule) &&
      counts(authority, tenant, verdict.terms, terms.approver.id, terms.sign_on);
    if (!isInForce || !isTheirs || !isFor(terms, call, bound) || !meetsCondition(authority, row, call)) continue;
    const use = { allowance_id: allowance.id, allowance_calls: terms.calls, allowance_until: terms.expires_at };
    return { hash: allowance.hash, use: { ...use, request_id: approval?.id ?? null } };
  }
  return undefined;
}

/** A rule that wants several people, or a passkey's signature over the very call, cannot be met in advance. */
export function isOnePersons({ quorum, requirePasskey }: Terms): boolean {
  return quorum === 1 && !requirePasskey;
}

/** The context is the call's own less its session: tenant, agent, and attributes such as the user and the roots. */
export function boundTo({ caller, columns: { digests } }: Call): AllowanceTerms["digests"] {
  const context =
    caller.sessionId === null
      ? digests.context
      : contextDigest({ ...caller, sessionId: null, attributes: readStored(caller.attributesJson) }, sha256);
  return { schema: digests.schema, server: digests.server, context };
}

/** A rule with no name is known by its place in the list, which another rule may have in another policy. */
function isSameRule({ rulebook }: Authority, { policy }: AllowanceTerms, rule: string): boolean {
  return policy.rule === rule && (!rule.startsWith("rules[") || policy.digest === rulebook.policy.digest);
}

function isFor({ tool, digests }: AllowanceTerms, call: Call, bound: AllowanceTerms["digests"]): boolean {
  return (
    tool === call.tool.name &&
    digests.schema === bound.schema &&
    digests.server === bound.server &&
    digests.context === bound.context
  );
}

function hasCallsLeft({ calls }: AllowanceTerms, { used }: AllowanceRow): boolean {
  return calls === null || (used !== null && used < calls);
}

function meetsCondition(authority: Authority, row: AllowanceRow, call: Call): boolean {
  const words = openWords(authority, "allowance", row);
  try {
    return words !== undefined && (words.when === null || holds(authority, words.when, call));
  } catch (error) {
    if (error instanceof ConditionError) return false;
    throw error;
  }
}

const MAX_COMPILED = 1000;
const compiled = new Map<string, Condition>();

/** The condition sees what a rule's does. Throws ConditionError. */
export function holds(authority: Authority, when: string, { columns, args, tool, actsFor }: Call): boolean {
  if (compiled.size >= MAX_COMPILED) compiled.clear();
  const condition = compiled.get(when) ?? compileCondition(when);
  compiled.set(when, condition);
  const { server, tool: name, principal_id: agent, tenant_id: tenant } = columns;
  const now = new Date(authority.store.clock.now());
  const whose = { actsFor: actsFor?.person, account: actsFor?.account };
  return condition(
    variablesOf({ kind: "tool", server, name, args, agent, tenant, ...whose, annotations: tool.annotations, now }),
  );
}
