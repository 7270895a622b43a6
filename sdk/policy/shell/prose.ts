/** Arguments that are text for people. They may speak of a file, but their program does not open it. */
import type { Argument } from "./words.ts";

/** By a program and its first argument. An option's value is the next argument, or follows `=`. */
const PROSE_OPTIONS: readonly (readonly [command: RegExp, option: RegExp])[] = [
  [/^git (?:commit|tag|merge|stash)$/, /^(?:-a?m|--message)$/],
  [/^gh (?:pr|issue|release)$/, /^(?:-t|--title|-b|--body|--notes)$/],
];

export function withoutProse(program: string | undefined, args: readonly Argument[]): readonly Argument[] {
  if (program === "echo" || program === "printf") return args.filter(({ fromGlob }) => fromGlob);
  const [, option] = PROSE_OPTIONS.find(([command]) => command.test(`${program} ${args[0]?.text}`)) ?? [];
  const isProse = ({ text }: Argument, index: number) =>
    [args[index - 1]?.text ?? "", text.split("=", 1)[0] ?? ""].some((name) => option?.test(name));
  return args.filter((arg, index) => !isProse(arg, index));
}
