import type { Command } from "commander";
import { wholeNumber } from "../options.ts";
import { remoteApi, withRemoteOptions, type RemoteOptions } from "../remote.ts";
import { print, printable, printJson, table } from "../terminal.ts";

interface ServerView {
  readonly name: string;
  readonly type: string;
  readonly state: string;
  readonly protocol_version: string | null;
  readonly tools: number | null;
  readonly connections: number | null;
  readonly error: string | null;
  readonly retry_at: string | null;
}

export function addServers(program: Command): void {
  const servers = program.command("servers").description("see the servers behind the gateway, and log in to them");

  withRemoteOptions(servers.command("list", { isDefault: true }))
    .description("show each server's state; needs an admin's token")
    .action(list);

  withRemoteOptions(servers.command("login"))
    .description("log the gateway in to a server that uses OAuth; needs an admin's token")
    .argument("<name>", "the server's name in mcpServers")
    .option(
      "--port <port>",
      "the port of the redirect, http://127.0.0.1:PORT/callback (default: any)",
      wholeNumber(1, 65_535),
    )
    .action(login);
}

async function list(options: RemoteOptions): Promise<void> {
  const page = await (await remoteApi(options)).get<{ items: ServerView[] }>("servers");
  if (options.json) return printJson(page);
  if (page.items.length === 0) return print("No server is configured: add one under mcpServers.");
  const rows = page.items.map(({ name, type, state, protocol_version, tools, connections }) =>
    [name, type, state, protocol_version, tools, connections].map((cell) => String(cell ?? "-")),
  );
  print(table(["NAME", "TYPE", "STATE", "PROTOCOL", "TOOLS", "CONNECTIONS"], rows));
  for (const { name, error, retry_at } of page.items) {
    if (error) print(`\n${printable(`${name}: ${error}${retry_at ? ` (next try at ${retry_at})` : ""}`)}`);
  }
}

async function login(name: string, options: RemoteOptions & { port?: number }): Promise<void> {
  const { logIn } = await import("../server-login.ts");
  await logIn(await remoteApi(options), name, options.port ?? 0, (url) => {
    process.stderr.write(`Open this address in a browser on this machine:\n\n  ${printable(url)}\n\n`);
  });
  if (options.json) printJson({ server: name, logged_in: true });
  else print(`The gateway is logged in to ${printable(name)}.`);
}
