import type { Terms } from "./verdict.ts";

export interface Person {
  readonly name: string;
  readonly groups: readonly string[];
}

/** Whether this person's vote counts under these terms. The caller has checked that they are of the right tenant. */
export function mayVote(terms: Terms, person: Person): boolean {
  if (person.name === terms.excluded) return false;
  return terms.approvers?.some((named) => named === person.name || person.groups.includes(named)) ?? true;
}
