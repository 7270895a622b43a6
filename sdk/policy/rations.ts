/** A rule's `once` and `budget`: what it asks of a call, worked out from that call's arguments. */
import { z } from "zod";
import { Decimal, keyOf } from "./cel-values.ts";
import { compileExpression, ConditionError, type Variables } from "./condition.ts";
import { durationBetween } from "./duration.ts";

const span = durationBetween("1ms", "3650d");

const expression = z
  .string()
  .min(1)
  .transform((source, context) => {
    try {
      return compileExpression(source, { gives: "any" });
    } catch (error) {
      if (!(error instanceof ConditionError)) throw error;
      context.addIssue({ code: "custom", message: error.message });
      return z.NEVER;
    }
  });

export const once = z.strictObject({
  key: expression.describe("The business key, such as args.payment_id: a text, a whole number, or a list of those."),
  for: span.describe("How long after a call with that key another one needs a person."),
});

export const budget = z.strictObject({
  sum: expression.describe("The amount that a call spends, such as args.amount."),
  max: z.number().nonnegative().max(Number.MAX_SAFE_INTEGER).describe("The most that may be spent within the window."),
  per: span.describe("The length of the sliding window."),
  by: z
    .enum(["agent", "tenant"])
    .default("agent")
    .describe("Whether each agent has the budget, or a tenant's agents share it."),
  over: z.enum(["approve", "deny"]).default("deny").describe("What happens to a call that does not fit."),
});

export interface Rations {
  readonly once?: { readonly key: string; readonly for: number } | undefined;
  /** `amount` is an exact decimal. */
  readonly budget?: (Omit<z.output<typeof budget>, "sum"> & { readonly amount: string }) | undefined;
}

interface Rationed {
  readonly once?: z.output<typeof once> | undefined;
  readonly budget?: z.output<typeof budget> | undefined;
}

/** Throws a ConditionError unless the call has a usable key and amount. */
export function rationsOf(rule: Rationed, variables: Variables): Rations {
  return {
    once: rule.once && { key: keyList(rule.once.key(variables)), for: rule.once.for },
    budget: rule.budget && { ...rule.budget, amount: amountText(rule.budget.sum(variables)) },
  };
}

function keyList(value: unknown): string {
  const parts = [value].flat();
  if (parts.length === 0) throw new ConditionError("once.key gave an empty list");
  return JSON.stringify(parts.map(keyText));
}

/** A server may well take 4711 and "4711" for the same payment, so they are the same key. */
function keyText(value: unknown): string {
  const key = keyOf(value);
  if (typeof key === "bigint" || (typeof key === "string" && key !== "")) return String(key);
  throw new ConditionError("once.key gave something other than a text or a whole number");
}

const MAX_DIGITS = 40;

function amountText(value: unknown): string {
  const finite = typeof value === "bigint" || (typeof value === "number" && Number.isFinite(value));
  const amount = finite ? new Decimal(String(value)) : value;
  if (!(amount instanceof Decimal) || amount.sign < 0)
    throw new ConditionError("budget.sum gave something other than a number of 0 or more");
  if (amount.sign === 0) return "0";
  if (Math.max(amount.digits.length, Math.abs(amount.magnitude)) > MAX_DIGITS) {
    throw new ConditionError(`budget.sum gave a number of more than ${MAX_DIGITS} digits`);
  }
  return `0.${amount.digits}e${amount.magnitude}`;
}
