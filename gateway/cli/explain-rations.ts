import { formatDuration } from "../../sdk/policy/duration.ts";
import type { Rations } from "../../sdk/policy/rations.ts";

/** What could still stop a call that its rule lets through. Only the database knows whether it would. */
export function rationsInWords({ once, budget }: Rations): string {
  const repeat =
    once && ` If its key was used within ${formatDuration(once.for)}, a person is shown that call and decides.`;
  const over =
    budget &&
    ` If it does not fit the ${budget.by}'s budget of ${budget.max} per ${formatDuration(budget.per)}, ` +
      (budget.over === "deny" ? "it is blocked." : "a person is told so and decides.");
  return `${repeat ?? ""}${over ?? ""}`;
}
