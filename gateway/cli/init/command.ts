import type { Command } from "commander";
import { DEFAULT_CONFIG, withConfigOptions } from "../shared/options.ts";
import type { InitOptions } from "./init.ts";

const DETAILS = `
The agent's token and imported secrets go to onceover.env, beside the config. Of existing files, only .gitignore is changed.
The approver's token is sealed under a passphrase. With no terminal it is printed once, and stored nowhere.
On a terminal it asks before --pin, --sandbox, --presets and --start. Elsewhere it does none unless told to.
Once the servers are started, it shows what each offers and asks whether agents may see it.

Examples:
  onceover init
  onceover init --from .vscode/mcp.json
  onceover init --from ~/.claude.json --pin --start`;

/** The steps of an import that need consent. */
export function withConsentOptions(command: Command): Command {
  return command
    .option("--pin", "fix floating npm versions to today's, by asking your npm registry")
    .option("--no-pin", "leave versions as they are, and do not ask")
    .option("--sandbox", "run each imported command in a sandbox, where one is available")
    .option(
      "--no-sandbox",
      "do not ask, and only propose sandboxes, except for a server that names the config's folder",
    )
    .option("--presets", "write ready-made rules for the servers that it recognises; --start implies it")
    .option("--no-presets", "write no preset, and do not ask")
    .option("--start", "start or contact each imported server once, to propose rules from its tools")
    .option("--no-start", "start nothing, and do not ask")
    .option("--accept", "pin the imported servers as they are, without asking about each; implies --start");
}

export function addInit(program: Command): void {
  const initCommand = withConfigOptions(program.command("init"), DEFAULT_CONFIG)
    .description("write a config and fresh tokens, or import a client's servers")
    .option("--from <file>", "import the servers of a client's config, in JSON or TOML");
  withConsentOptions(initCommand)
    .addHelpText("after", DETAILS)
    .action(async (options: InitOptions, command: Command) => {
      if (options.from === undefined && (options.pin || options.start || options.accept))
        command.error("error: --pin and --start need --from, and so does --accept");
      if (options.accept && options.start === false) command.error("error: --accept has to start the servers");
      if (options.from === undefined && options.sandbox) command.error("error: --sandbox needs --from");
      if (options.from === undefined && options.presets)
        command.error('error: --presets needs --from; "onceover policy preset" prints one for a server that you add');
      const { init } = await import("./init.ts");
      await init(options);
    });
}
