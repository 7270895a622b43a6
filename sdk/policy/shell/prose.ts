/** Arguments that are text for people. They may speak of a file, but their program does not open it. */
import type { Argument } from "./words.ts";

/** By a program and its first argument. An option's value is the next argument, or follows `=`. */
const PROSE_OPTIONS: readonly (readonly [command: RegExp, option: RegExp])[] = [
  [/^git (?:commit|tag|merge|stash)$/, /^(?:-[aqsv]*m|--message)$/],
  [/^gh (?:pr|issue|release)$/, /^(?:-t|--title|-b|--body|--notes)$/],
];

export function withoutProse(program: string | undefined, args: readonly Argument[]): readonly Argument[] {
  if (program === "echo" || program === "printf") return args.filter(({ fromGlob }) => fromGlob);
  const [, option] = PROSE_OPTIONS.find(([command]) => command.test(`${program} ${args[0]?.text}`)) ?? [];
  if (!option) return args;
  const others: Argument[] = [];
  const rest = args.values();
  for (const arg of rest) {
    if (arg.text === "--") return [...others, ...rest];
    if (option.test(arg.text)) rest.next();
    else if (!option.test(arg.text.split("=", 1)[0] ?? "")) others.push(arg);
  }
  return others;
}
