/** Rules in order, of which the first that matches decides. */
import { jcs, type Sha256 } from "../binding/canonical.ts";
import type { Json } from "../binding/json.ts";
import {
  compileCondition,
  ConditionError,
  variablesOf,
  type Condition,
  type ExtraFunctions,
  type Variables,
} from "./condition.ts";
import { globOf, matchesGlob, splitTarget } from "./glob.ts";
import { InvalidSettings, parseAt, type Problem } from "./problems.ts";
import { rationsOf, type Rations } from "./rations.ts";
import { recordedOf, type Recorded } from "./record.ts";
import { action, mayNeedPerson, needlessKeys, rule as ruleSchema, type ParsedRule } from "./rules.ts";
import { allowsUri, deniesUri, readingsOf, type Readings } from "./uri.ts";
import type { Question, Terms, Verdict } from "./verdict.ts";

export interface Policy {
  /** `sha256:` and the hash of `text`. */
  readonly digest: string;
  /** The rules as written and the default, in canonical JSON. */
  readonly text: string;
  readonly ruleCount: number;
  /** The names of the rules that label their calls. */
  readonly recording: ReadonlySet<string>;
  /** In milliseconds. Infinity where no rule sets one. */
  readonly shortestRetention: number;
  decide(question: Question): Verdict;
  explain(question: Question): Explanation;
  /** Whether some call of this tool, with some arguments, could be left to a person. */
  mayAsk(question: Question): boolean;
}

export interface Explanation {
  /** Each rule up to the one that decided. */
  readonly tried: readonly { readonly rule: string; readonly matched: boolean; readonly why: string }[];
  readonly verdict: Verdict;
}

interface CompiledRule extends ParsedRule {
  readonly name: string;
  readonly terms: Terms;
  readonly condition: Condition | undefined;
  readonly covers: (question: Question, readings: Readings | undefined) => boolean;
}

/** The rules that can match one tool, resource or prompt, whoever asks and with whatever arguments. */
interface Shortlist {
  readonly rules: readonly CompiledRule[];
  /** What a condition sees as `tool`. Undefined for a URI that cannot be read. */
  readonly name: string | undefined;
}

const DEFAULT_TTL = 3_600_000;
const MAX_SHORTLISTS = 10_000;
const MAX_SHORTLIST_KEY = 512;

/** Throws InvalidSettings, with every problem that the rules have. */
export function compilePolicy(
  input: { rules?: unknown; default?: unknown },
  sha256: Sha256,
  functions: ExtraFunctions = {},
): Policy {
  const problems: Problem[] = [];
  const written = input.rules ?? [];
  const rules = compileRules(written, functions, problems);
  const fallback = parseAt(action, input.default ?? "approve", ["default"], problems);
  if (fallback === undefined || problems.length > 0) throw new InvalidSettings(problems);

  const text = jcs({ rules: written as Json, default: fallback });
  const forTools = { name: "default", action: fallback, terms: termsOf({}) };
  const forOthers = { ...forTools, action: fallback === "deny" ? fallback : ("allow" as const) };
  const shortlists = new Map<string, Shortlist>();

  function shortlistFor(question: Question): Shortlist {
    const key = `${question.kind} ${question.server.length} ${question.server}${question.name}`;
    const known = shortlists.get(key);
    if (known) return known;
    const readings = question.kind === "resource" ? readingsOf(question.name) : undefined;
    const name = question.kind === "resource" ? readings?.resolved : question.name;
    const shortlist = { name, rules: rules.filter((rule) => rule.covers(question, readings)) };
    if (shortlists.size >= MAX_SHORTLISTS) shortlists.clear();
    if (key.length <= MAX_SHORTLIST_KEY) shortlists.set(key, shortlist);
    return shortlist;
  }

  /** The one walk behind `decide` and `explain`, so that they cannot disagree. */
  function walk(question: Question, missed?: Map<CompiledRule, string>): Verdict {
    const { name, rules: candidates } = shortlistFor(question);
    if (name === undefined) {
      return { action: "error", rule: "default", message: "the URI is too long, or encoded too many times over" };
    }
    let variables: Variables | undefined;
    for (const rule of candidates) {
      if (rule.agents?.includes(question.agent) === false) {
        missed?.set(rule, `it is for the agents ${rule.agents.join(", ")}`);
      } else if (rule.tenants?.includes(question.tenant) === false) {
        missed?.set(rule, `it is for the tenants ${rule.tenants.join(", ")}`);
      } else {
        try {
          if (rule.condition || rule.once || rule.budget || rule.record)
            variables ??= variablesOf({ ...question, name });
          if (rule.condition?.(variables ?? {}) ?? true) {
            const record = rule.record && recordedOf(rule.record, variables ?? {});
            return verdictOf(rule, question, rationsOf(rule, variables ?? {}), record);
          }
        } catch (error) {
          const message = error instanceof ConditionError ? error.message : "the condition could not be evaluated";
          return { action: "error", rule: rule.name, message };
        }
        missed?.set(rule, `its condition is false: ${rule.when}`);
      }
    }
    return verdictOf(question.kind === "tool" ? forTools : forOthers, question);
  }

  function explain(question: Question): Explanation {
    const missed = new Map<CompiledRule, string>();
    const verdict = walk(question, missed);
    const decider = rules.findIndex((rule) => rule.name === verdict.rule);
    const tried = rules.slice(0, decider === -1 ? undefined : decider).map((rule) => {
      return { rule: rule.name, matched: false, why: missed.get(rule) ?? `it is for ${describeTargets(rule)}` };
    });
    const when = rules[decider]?.when;
    const matches = `it covers this ${question.kind}${when === undefined ? "" : `, and its condition is true: ${when}`}`;
    const why = verdict.action === "error" ? verdict.message : decider === -1 ? "no rule matches" : matches;
    return { tried: [...tried, { rule: verdict.rule, matched: verdict.action !== "error", why }], verdict };
  }

  function mayAsk(question: Question): boolean {
    for (const rule of shortlistFor(question).rules) {
      if (rule.agents?.includes(question.agent) === false || rule.tenants?.includes(question.tenant) === false)
        continue;
      if (mayNeedPerson(rule)) return true;
      if (!rule.condition) return false;
    }
    return fallback === "approve";
  }

  return {
    digest: `sha256:${sha256(text)}`,
    text,
    ruleCount: rules.length,
    recording: new Set(rules.filter((rule) => rule.record).map((rule) => rule.name)),
    shortestRetention: rules.reduce((least, rule) => Math.min(least, rule.retention ?? Infinity), Infinity),
    decide: (question) => walk(question),
    explain,
    mayAsk,
  };
}

function compileRules(written: unknown, functions: ExtraFunctions, problems: Problem[]): CompiledRule[] {
  if (!Array.isArray(written)) {
    problems.push({ path: ["rules"], message: "must be a list" });
    return [];
  }
  const firstWithName = new Map<string, number>();
  return Array.from(written as unknown[]).flatMap((input, index) => {
    const report = (key: Problem["path"], message: string) =>
      problems.push({ path: ["rules", index, ...key], message });
    const parsed = parseAt(ruleSchema, input, ["rules", index], problems);
    if (parsed === undefined) return [];
    for (const { path, message } of needlessKeys(parsed)) report(path, message);

    const name = parsed.name ?? `rules[${index}]`;
    const first = firstWithName.get(name);
    if (first === undefined) firstWithName.set(name, index);
    else report(["name"], `"${name}" is already the name of rules[${first}]`);

    try {
      const condition = parsed.when === undefined ? undefined : compileCondition(parsed.when, functions);
      return [{ ...parsed, name, condition, terms: termsOf(parsed), covers: coverageOf(parsed) }];
    } catch (error) {
      if (!(error instanceof ConditionError)) throw error;
      report(["when"], error.message);
      return [];
    }
  });
}

/** The terms that a rule sets, with the defaults filled in. */
export function termsOf({
  approvers,
  quorum = 1,
  requirePasskey,
  ttl = DEFAULT_TTL,
  grantTtl = ttl,
}: Partial<ParsedRule>): Terms {
  return Object.freeze({ approvers: approvers && Object.freeze(approvers), quorum, requirePasskey, ttl, grantTtl });
}

function targetsOf({ tools, resources, prompts }: ParsedRule): Record<Question["kind"], readonly string[]> {
  return { tool: tools ?? (resources || prompts ? [] : ["*"]), resource: resources ?? [], prompt: prompts ?? [] };
}

function describeTargets(rule: ParsedRule): string {
  const kinds = Object.entries(targetsOf(rule)).filter(([, targets]) => targets.length > 0);
  return kinds.map(([kind, targets]) => `the ${kind}s ${targets.join(", ")}`).join(" and ");
}

function coverageOf(rule: ParsedRule): CompiledRule["covers"] {
  const targets = Object.entries(targetsOf(rule)).flatMap(([kind, patterns]) =>
    patterns.map(splitTarget).map(([server, name]) => {
      const uri = kind === "resource" ? (rule.action === "deny" ? deniesUri : allowsUri)(name) : undefined;
      return { kind, server: globOf(server), name: globOf(name), uri };
    }),
  );
  return (question, readings) =>
    targets.some(({ kind, server, name, uri }) => {
      if (kind !== question.kind || !matchesGlob(server, question.server)) return false;
      return uri ? readings !== undefined && uri(readings) : matchesGlob(name, question.name);
    });
}

function verdictOf(
  rule: Pick<
    CompiledRule,
    "name" | "action" | "terms" | "repeatable" | "replay" | "rateLimit" | "separateDuties" | "retention"
  >,
  question: Question,
  rations: Rations = {},
  record?: Recorded,
): Verdict {
  if (rule.action === "deny") return { action: "deny", rule: rule.name };
  const excluded = rule.separateDuties ? question.actsFor : undefined;
  if (rule.separateDuties && excluded === undefined) {
    return {
      action: "error",
      rule: rule.name,
      message: "it separates duties, and nobody is known to be behind this call",
    };
  }
  const terms = excluded === undefined ? rule.terms : { ...rule.terms, excluded };
  const repeatable =
    rule.repeatable ?? (rule.action === "allow" && !rations.once && question.annotations.readOnlyHint === true);
  const { replay, rateLimit, retention } = rule;
  return { action: rule.action, rule: rule.name, repeatable, replay, terms, rateLimit, record, retention, ...rations };
}
