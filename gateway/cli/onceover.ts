#!/usr/bin/env node
/** The `onceover` command. Each command's file loads anything heavy only when it runs, so that this starts fast. */
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { codeOf, messageOf, OnceoverError } from "../../sdk/errors.ts";
import { addAllowances } from "./commands/allowances.ts";
import { addAccounts } from "./commands/accounts.ts";
import { addApprovals } from "./commands/approvals.ts";
import { addCertificate } from "./commands/certificate.ts";
import { addConsole } from "./commands/console.ts";
import { addConnect } from "./commands/connect.ts";
import { addDemo } from "./commands/demo.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addEvidence } from "./commands/evidence.ts";
import { addExecutions } from "./commands/executions.ts";
import { addHistory } from "./commands/history.ts";
import { addInit } from "./commands/init.ts";
import { addKeys } from "./commands/keys.ts";
import { addMigrate } from "./commands/migrate.ts";
import { addPasskeys } from "./commands/passkeys.ts";
import { addPolicy } from "./commands/policy.ts";
import { addServe } from "./commands/serve.ts";
import { addServers } from "./commands/servers.ts";
import { addSql } from "./commands/sql.ts";
import { addStop } from "./commands/stop.ts";
import { colour, printableLines, printJson } from "./terminal.ts";

/** In the order that `--help` lists them. */
const COMMANDS: readonly ((program: Command) => void)[] = [
  // One per line.
  addDemo,
  addInit,
  addServe,
  addConsole,
  addConnect,
  addApprovals,
  addAllowances,
  addExecutions,
  addHistory,
  addStop,
  addCertificate,
  addEvidence,
  addKeys,
  addPasskeys,
  addServers,
  addAccounts,
  addPolicy,
  addMigrate,
  addSql,
  addDoctor,
];

const { version } = createRequire(import.meta.url)("onceover/package.json") as { version: string };

// Read here because wrong usage is reported before any command has its options.
const words = process.argv.slice(2);
const wantsJson = words.slice(0, words.includes("--") ? words.indexOf("--") : undefined).includes("--json");

const program = new Command("onceover")
  .description("An MCP gateway: what a person approved is exactly what runs, at most once.")
  .version(version)
  .exitOverride()
  .showHelpAfterError(wantsJson ? false : "Add --help to see the usage.")
  .configureOutput({ outputError: (text, write) => (wantsJson ? undefined : write(printableLines(text))) });
for (const add of COMMANDS) add(program);

// A reader such as `head` may leave early.
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

/** Says what went wrong, and gives the exit status. */
function report(error: unknown): number {
  if (error instanceof CommanderError) {
    if (error.exitCode === 0) return 0;
    if (wantsJson) printJson({ error: { code: "wrong_usage", message: error.message.replace(/^error: /, "") } });
    return 2;
  }
  const known = error instanceof OnceoverError;
  if (wantsJson) {
    printJson({ error: { code: known ? error.code : "internal_error", message: messageOf(error) } });
  } else {
    const text = !known && error instanceof Error ? (error.stack ?? error.message) : messageOf(error);
    process.stderr.write(`${colour("red", "error:", process.stderr)} ${printableLines(text)}\n`);
  }
  return 1;
}
