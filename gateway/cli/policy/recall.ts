/**
 * What a policy decides on a call of which only some things are known. Beside the variables that were kept, the
 * verdict of the day is evidence: the conditions before its rule were false, and that rule's own was true.
 */
import { sha256 } from "../../../sdk/keys/sha256.ts";
import { compileCondition, variablesOf, type Condition, type ExtraFunctions } from "../../../sdk/policy/condition.ts";
import { compilePolicy, type Policy } from "../../../sdk/policy/policy.ts";
import type { Rule } from "../../../sdk/policy/rules.ts";
import type { Question, Verdict } from "../../../sdk/policy/verdict.ts";

export interface Finding {
  /** With `unknown`, `rule` is the first that needs something which was not kept. */
  readonly action: Verdict["action"] | "unknown";
  readonly rule: string;
}

/** How expressions are known to have come out on one call, by their text. */
export type Evidence = ReadonlyMap<string, boolean>;

type NamedRule = Rule & { readonly name: string };

export function namedRules(policyText: string): NamedRule[] {
  const { rules } = JSON.parse(policyText) as { rules: Rule[] };
  return rules.map((rule, index) => ({ ...rule, name: rule.name ?? `rules[${index}]` }));
}

export class Recall {
  readonly #rules: readonly { readonly rule: NamedRule; readonly scope: Policy }[];
  readonly #default: Rule["action"];
  readonly #functions: ExtraFunctions;
  readonly #conditions = new Map<string, Condition>();

  constructor(policyText: string, functions: ExtraFunctions = {}) {
    this.#default = (JSON.parse(policyText) as { default: Rule["action"] }).default;
    this.#functions = functions;
    this.#rules = namedRules(policyText).map((rule) => {
      // A policy that denies just what this rule is for, so that the gateway's own code does the matching.
      const { tools, resources, prompts, agents, tenants } = rule;
      const written: unknown = JSON.parse(
        JSON.stringify({ tools, resources, prompts, agents, tenants, action: "deny" }),
      );
      return { rule, scope: compilePolicy({ rules: [written] }, sha256) };
    });
  }

  actionOf(name: string): Finding["action"] {
    if (name === "default") return this.#default;
    return this.#rules.find(({ rule }) => rule.name === name)?.rule.action ?? "unknown";
  }

  /** What follows from this policy's having given that verdict. */
  evidenceOf(question: Question, verdict: Finding): Evidence {
    const evidence = new Map<string, boolean>();
    for (const rule of this.#covering(question)) {
      if (rule.name === verdict.rule) {
        if (verdict.action === "error") return evidence.set(failureOf(rule), true);
        for (const demand of demandsOf(rule)) evidence.set(demand, true);
        return rule.when === undefined ? evidence : evidence.set(`when ${rule.when}`, true);
      }
      if (rule.when !== undefined) evidence.set(`when ${rule.when}`, false);
    }
    return verdict.rule === "default" ? evidence : new Map();
  }

  /** Of `question`, only the variables named in `kept` are believed. */
  decide(question: Question, kept: readonly string[], evidence: Evidence): Finding {
    const all = Object.entries(variablesOf(question));
    const variables = Object.fromEntries(all.filter(([name]) => kept.includes(name)));
    for (const rule of this.#covering(question)) {
      const { name, when } = rule;
      if (evidence.has(failureOf(rule))) return { action: "error", rule: name };
      try {
        // To read a missing variable is an error, which CEL passes over only where its value could not matter.
        if (when !== undefined && !(evidence.get(`when ${when}`) ?? this.#condition(when)(variables))) continue;
      } catch {
        const lacks = all.some(([key]) => !kept.includes(key) && new RegExp(`\\b${key}\\b`).test(when ?? ""));
        return { action: lacks ? "unknown" : "error", rule: name };
      }
      return { action: demandsOf(rule).every((demand) => evidence.has(demand)) ? rule.action : "unknown", rule: name };
    }
    return { action: this.#default, rule: "default" };
  }

  #covering(question: Question): NamedRule[] {
    return this.#rules.filter(({ scope }) => scope.decide(question).action === "deny").map(({ rule }) => rule);
  }

  #condition(when: string): Condition {
    const condition = this.#conditions.get(when) ?? compileCondition(when, this.#functions);
    this.#conditions.set(when, condition);
    return condition;
  }
}

/** What a rule needs of a call that matches it, and for want of which it would block the call. */
function demandsOf({ once, budget, record = {}, separateDuties }: Rule): string[] {
  const demands = [once && `once ${once.key}`, budget && `budget ${budget.sum}`, separateDuties && "a person"];
  const labels = Object.values(record).map((source) => `record ${source}`);
  return [...demands.filter((demand) => typeof demand === "string"), ...labels];
}

function failureOf(rule: Rule): string {
  return `failure ${JSON.stringify([rule.when, demandsOf(rule)])}`;
}
