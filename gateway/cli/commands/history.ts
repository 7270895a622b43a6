import { Option, type Command } from "commander";
import { labelOption } from "../label-option.ts";
import { wholeNumber } from "../options.ts";
import { withRemoteOptions, type RemoteOptions } from "../remote.ts";
import type { HistoryOptions } from "../review/history.ts";

const load = () => import("../review/history.ts");

export function addHistory(program: Command): void {
  withRemoteOptions(program.command("history"))
    .description("search all calls: sent, blocked, and asked for but not run")
    .argument(
      "[words...]",
      "of the agent, server, tool or reason codes, and labels as name=value; or an id, or a certificate's hash",
    )
    .addOption(labelOption("only those with exactly this label"))
    .option("--agent <name>", "only this agent's")
    .option("--server <name>", "only those to this server")
    .option("--status <status>", "such as blocked, denied, SUCCEEDED or OUTCOME_UNKNOWN")
    .option("--until <day>", "the last day to include, as YYYY-MM-DD in UTC")
    .option("--limit <count>", "the most to list, newest first", wholeNumber(1, 1000), 50)
    .option("--after <next>", "go on from where an earlier list ended")
    .action(async (words: string[], options: HistoryOptions) => (await load()).history(words, options));

  withRemoteOptions(program.command("overview"))
    .description("count calls, blocks and decisions")
    .addOption(new Option("--range <range>", "how far back").choices(["1h", "24h", "7d", "30d"]).default("24h"))
    .action(async (options: RemoteOptions & { range: string }) => (await load()).overview(options));
}
