import { InvalidArgumentError, Option } from "commander";

/** A second one is refused, since it would otherwise silently take the place of the first. */
export function labelOption(description: string): Option {
  return new Option("--label <name=value>", description).argParser((text: string, earlier: string | undefined) => {
    if (earlier !== undefined) throw new InvalidArgumentError("Give one label only.");
    if (!/^[^=]+=./s.test(text)) throw new InvalidArgumentError("A label is written name=value, as in payment=4711.");
    return text;
  });
}
