import { InvalidArgumentError, Option, type Command } from "commander";
import type { ExplainOptions } from "../explain.ts";
import { configOption, jsonOption } from "../options.ts";

const EXAMPLES = `
Nothing is started or called, and no database is read. The exit status is 0 whatever the verdict.

Examples:
  onceover policy explain files/write_file --args '{"path": "notes.txt"}'
  onceover policy explain mail/send_email --args @call.json --agent coder
  onceover policy explain files/file:///docs/a.md --kind resource`;

export function addPolicy(program: Command): void {
  program
    .command("policy")
    .description("look at what the rules would do")
    .command("explain")
    .description("show which rule a call would meet, and why")
    .argument("<server/tool>", "the server's name in the config, and the tool's name on that server", target)
    .option("--args <json|@file>", "the call's arguments", "{}")
    .option("--agent <name>", "who calls; needed when the config has several agents")
    .option("--annotations <json|@file>", "the tool's annotations", "{}")
    .addOption(new Option("--kind <kind>", "what is asked for").choices(["tool", "resource", "prompt"]).default("tool"))
    .option("--now <time>", "the time of the call, such as 2030-01-31T09:00:00Z", time)
    .addOption(configOption())
    .addOption(jsonOption())
    .addHelpText("after", EXAMPLES)
    .action(async (written: string, options: ExplainOptions) => {
      const { explain } = await import("../explain.ts");
      await explain(written, options);
    });
}

function target(text: string): string {
  if (/^[^/]+\/./s.test(text)) return text;
  throw new InvalidArgumentError("Write it as server/tool, such as files/write_file.");
}

function time(text: string): Date {
  const date = new Date(text);
  if (/^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(text) && !Number.isNaN(date.getTime())) return date;
  throw new InvalidArgumentError("Write a date, a time and a zone, such as 2030-01-31T09:00:00Z.");
}
