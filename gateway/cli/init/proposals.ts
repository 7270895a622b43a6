/** Rules to start from, drawn from what a server says of its own tools. */
import type { Rule } from "../../../sdk/policy/rules.ts";
import { isRecord } from "../../config/document.ts";

export interface Proposal {
  readonly reason: string;
  readonly rule: Rule;
}

/** Each tool is named in full, so a tool that the server adds later falls to the default. */
export function proposeRules(server: string, tools: readonly unknown[]): Proposal[] {
  const groups = { reads: new Set<string>(), outside: new Set<string>(), changes: new Set<string>() };
  for (const tool of tools) {
    // A name with a star in it would allow more than itself.
    if (!isRecord(tool) || typeof tool.name !== "string" || !/^[\w./:-]+$/.test(tool.name)) continue;
    const { readOnlyHint, destructiveHint, openWorldHint } = isRecord(tool.annotations) ? tool.annotations : {};
    const group =
      readOnlyHint !== true || destructiveHint === true ? "changes" : openWorldHint === true ? "outside" : "reads";
    groups[group].add(`${server}/${tool.name}`);
  }
  const proposals = [
    ["changes", "approve", "These may change something, or do not say."],
    ["outside", "approve", "These only read, but reach the outside world, so their arguments can carry data out."],
    ["reads", "allow", "The server says that these only read. That is its own word: check the list."],
  ] as const;
  return proposals
    .filter(([group]) => groups[group].size > 0)
    .map(([group, action, reason]) => ({
      reason,
      rule: { name: `${server}-${group}`, tools: [...groups[group]], action },
    }));
}
