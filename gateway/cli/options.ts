import { InvalidArgumentError, Option, type Command } from "commander";

export function configOption(): Option {
  return new Option("-c, --config <file>", "the config file").default("./onceover.yaml");
}

export function jsonOption(): Option {
  return new Option("--json", "print JSON, errors included");
}

export interface NoteOptions {
  readonly note?: string;
}

export interface ListOptions {
  readonly limit: number;
  readonly after?: string;
}

/** Adds --limit and --after. */
export function withListOptions(command: Command): Command {
  return command
    .option("--limit <count>", "the most to list, newest first", wholeNumber(1, 10_000), 50)
    .option("--after <next>", "go on from where an earlier list ended");
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}
