import type { Command } from "commander";
import { configOption, jsonOption } from "../options.ts";

export function addServe(program: Command): void {
  program
    .command("serve")
    .summary("run the gateway")
    .description("Run the gateway. It reloads its config when that changes or on SIGHUP, and drains on SIGTERM.")
    .addOption(configOption())
    .addOption(jsonOption())
    .action(async ({ config, json }: { config: string; json?: boolean }) => {
      const { serve } = await import("../serve.ts");
      await serve(config, json === true);
    });
}
