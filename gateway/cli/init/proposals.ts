/** Rules to start from, drawn from what a server says of its own tools and resources. */
import type { Rule } from "../../../sdk/policy/rules.ts";
import { isRecord } from "../../config/document.ts";
import type { ToolFilter } from "./dialects.ts";
import { escaped } from "./variables.ts";

export interface Proposal {
  readonly reason: string;
  readonly rule: Rule;
}

/** What a server lists: its tools' definitions, and its resources' URIs and templates. */
export interface Offer {
  readonly tools: readonly unknown[];
  readonly uris: readonly string[];
  readonly templates: readonly string[];
}

/** More than anyone would read through. */
const MAX_URIS = 100;

export function proposeRules(server: string, offer: Offer): Proposal[] {
  return [...forTools(server, offer.tools), ...forResources(server, offer)];
}

/** What the client kept from its model. These come before any rule that could allow the same tool. */
export function denyExcluded(server: string, { excluded, kept = [], only }: ToolFilter): Proposal[] {
  // A rule cannot hold these signs, and a star in their place denies no less.
  const tools = [...new Set(excluded.map((name) => `${server}/${name.replace(/[?[\]{}|,]+/g, "*")}`))];
  const when = only && escaped(`!(tool in ${JSON.stringify(only)})`);
  const patterns = kept.map((name) => name.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replaceAll("*", ".*"));
  const unlessKept = kept.length > 0 && {
    when: escaped(`!tool.matches(${JSON.stringify(`^(${patterns.join("|")})$`)})`),
  };
  const rules: Rule[] = [];
  if (tools.length > 0) rules.push({ name: `${server}-excluded`, tools, ...unlessKept, action: "deny" });
  if (when) rules.push({ name: `${server}-unlisted`, tools: [`${server}/*`], when, action: "deny" });
  return rules.map((rule) => ({ reason: "The client's config switched these off.", rule }));
}

/** Files and the web are left to the default: such a URI may name a secret on this machine, or carry data out. */
function forResources(server: string, { uris, templates }: Offer): Proposal[] {
  // A star would allow more than itself, and a dollar sign would read a variable into the config.
  const isPlain = (uri: string) => /^(?!file:|https?:)[a-z][\w+.-]*:[\w/.:@%?=&#~+,-]*$/i.test(uri);
  const stems = [...new Set(templates.map((template) => template.replace(/\{.*/s, "")).filter(isPlain))];
  const others = uris.filter((uri) => isPlain(uri) && !stems.some((stem) => uri.startsWith(stem)));
  const patterns = [...stems.map((stem) => `${stem}*`), ...new Set(others)].slice(0, MAX_URIS);
  if (patterns.length === 0) return [];
  const resources = patterns.map((pattern) => `${server}/${pattern}`);
  const reason = "The server lists these resources. A read of any other falls to the default: check the list.";
  return [{ reason, rule: { name: `${server}-resources`, resources, action: "allow" } }];
}

/** Each tool is named in full, so a tool that the server adds later falls to the default. */
function forTools(server: string, tools: readonly unknown[]): Proposal[] {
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
