/**
 * Gemini CLI's policies for the tickets of gemini-tickets.ts. A rule goes by a ticket's text, and a checker by the disk.
 * A pattern meets the input as JSON, with sorted keys and a NUL on each side of each member.
 */
import { ASKING_TOOLS, OTHERS_KEY, SHELL, SHELL_KEY, TICKETED_TOOLS } from "./gemini-tickets.ts";
import { ALLOWED, ENDING, SERVICE_PREFIX, userPrefix } from "./ticket-links.ts";

type Table = Readonly<Record<string, unknown>>;

export interface Policy {
  readonly rule: readonly Table[];
  readonly safety_checker: readonly Table[];
}

const KEYS = [SHELL_KEY, OTHERS_KEY];

/** For the user: no second question about a call that has a live ticket. Plan mode and the user's own rules outrank it. */
export function sparingPolicy(): Policy {
  const ticket = (key: string) =>
    [userPrefix(), SERVICE_PREFIX]
      .map((prefix) => `${literal(opening(key, prefix + ALLOWED))}[0-9a-f]+${ENDING}"`)
      .join("|");
  const allow = { modes: ["default", "autoEdit"], decision: "allow", priority: 0 };
  const anySyntax = { allowRedirection: true, allowCommandSubstitution: true };
  return {
    rule: [
      { toolName: SHELL, argsPattern: ticket(SHELL_KEY), ...allow, ...anySyntax },
      { toolName: ASKING_TOOLS, argsPattern: ticket(OTHERS_KEY), ...allow },
    ],
    safety_checker: KEYS.map((key) => isLive(key, ticket(key))),
  };
}

/** For the service: no call without a live ticket. It only denies, so every other rule still applies. */
export function requiringPolicy(): Policy {
  const deny = { decision: "deny", priority: 999 };
  const denyMessage = "Onceover's hook did not check this. Tell the user to enable the hook and to trust this folder.";
  // A pattern has no lookahead, so these find where a ticket would be, and something else there. `command` is always
  // there, and `dir_path` follows the last key that starts with `c` or `de`. The other key sorts first.
  const notNext = `(?:[^cd]|d(?:[^ei]|i${otherThan(opening(SHELL_KEY, SERVICE_PREFIX).slice('\0"di'.length))}))`;
  const misspelt = (key: string) =>
    `${literal(opening(key, SERVICE_PREFIX))}[0-9a-z-]*(?:[^0-9a-z%-]|%${otherThan(`${ENDING.slice(1)}"`)})`;
  const unticketed = [
    { toolName: SHELL, argsPattern: String.raw`\x00"(?:c|de)[^\x00]*\x00(?:\}|,\x00"${notNext})` },
    { toolName: SHELL, argsPattern: misspelt(SHELL_KEY) },
    { toolName: TICKETED_TOOLS, argsPattern: `^.${otherThan(opening(OTHERS_KEY, SERVICE_PREFIX))}` },
    { toolName: TICKETED_TOOLS, argsPattern: misspelt(OTHERS_KEY) },
  ];
  return {
    rule: [
      ...unticketed.map((calls) => ({ ...calls, ...deny, denyMessage })),
      // Over ACP, which has no hooks, this mode runs them with no look at a policy. With no pattern they are not offered.
      { toolName: ["write_file", "replace", "web_fetch"], modes: ["autoEdit"], ...deny },
    ],
    safety_checker: KEYS.map((key) => isLive(key, literal(opening(key, SERVICE_PREFIX)))),
  };
}

/**
 * Denies unless the ticket leads into the workspace. It is for every tool, since a rule also meets a tool's other names
 * and a checker does not. Left to itself, it would judge the call's own paths too.
 */
function isLive(key: string, argsPattern: string): Table {
  const config = { included_args: [key], excluded_args: ["file_path", "dir_path"].filter((other) => other !== key) };
  const checker = { type: "in-process", name: "allowed-path", required_context: ["environment"], config };
  return { toolName: "*", argsPattern, checker };
}

/** How a member starts whose text starts with `value`. */
const opening = (key: string, value: string) => `\0"${key}":${JSON.stringify(value).slice(0, -1)}`;

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("\0", String.raw`\x00`);

/** Matches up to the first character that differs from `text`. */
function otherThan(text: string): string {
  const differing = Array.from(text, (char) => `[^${literal(char)}]`);
  return differing.reduceRight((rest, one) => `(?:${one}|.${rest})`);
}
