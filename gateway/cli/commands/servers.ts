import type { Command } from "commander";
import { configOption, jsonOption, wholeNumber } from "../options.ts";
import { remoteApi, withRemoteOptions, type RemoteOptions } from "../remote.ts";
import { print, printable, printJson, table } from "../terminal.ts";
import type { CheckOptions } from "../trust/check.ts";

interface ServerView {
  readonly name: string;
  readonly type: string;
  readonly state: string;
  readonly status: string;
  readonly protocol_version: string | null;
  readonly tools: number | null;
  readonly connections: number | null;
  readonly error: string | null;
  readonly retry_at: string | null;
}

const LOCK_OPTION = ["--lock <file>", "the lock file (default: onceover.lock, beside the config)"] as const;

export function addServers(program: Command): void {
  const servers = program.command("servers").description("see, review and pin the servers behind the gateway");

  withRemoteOptions(servers.command("list", { isDefault: true }))
    .description("show each server's state; needs an admin's token")
    .action(list);

  withRemoteOptions(servers.command("review"))
    .description("show what is new or has changed, and on a terminal offer to pin it; needs an admin's token")
    .argument("[name]", "only this server")
    .action(review);

  withRemoteOptions(servers.command("pin"))
    .description("accept a server as it was reviewed; needs an admin's token")
    .argument("<name>", "the server's name in mcpServers")
    .argument("<digest>", "the digest that review printed")
    .action(pin);

  withRemoteOptions(servers.command("manifest"))
    .description("show each tool's export decision, and class each change since the pin; needs an admin's token")
    .argument("[name]", "only this server")
    .action(async (name: string | undefined, options: RemoteOptions) => {
      await (await import("../trust/review.ts")).manifest(await remoteApi(options), name, options.json === true);
    });

  withRemoteOptions(servers.command("promote"))
    .description("export an experimental tool, as it is pinned; needs an admin's token")
    .argument("<name>", "the server's name in mcpServers")
    .argument("<tool>", "the server's own name for the tool")
    .action(promote);

  withRemoteOptions(servers.command("lock"))
    .description("write the pins to a file for code review; needs an admin's token")
    .option(...LOCK_OPTION)
    .action(lock);

  servers
    .command("check")
    .description("start or contact the servers, and exit with 1 unless they match the lock file; needs no gateway")
    .argument("[names...]", "only these servers")
    .option(...LOCK_OPTION)
    .option("--tenant <tenant>", "whose lock file it is, if the config has several")
    .addOption(configOption())
    .addOption(jsonOption())
    .action(check);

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
  const rows = page.items.map(({ name, type, state, protocol_version, tools, connections, status }) =>
    [name, type, state, protocol_version, tools, connections, status].map((cell) => String(cell ?? "-")),
  );
  print(table(["NAME", "TYPE", "STATE", "PROTOCOL", "TOOLS", "CONNECTIONS", "TRUST"], rows));
  for (const { name, error, retry_at } of page.items) {
    if (error) print(`\n${printable(`${name}: ${error}${retry_at ? ` (next try at ${retry_at})` : ""}`)}`);
  }
}

async function review(name: string | undefined, options: RemoteOptions): Promise<void> {
  const { askToPin, reviewsOf, startedReviewsOf, walkThrough } = await import("../trust/review.ts");
  const api = await remoteApi(options);
  if (options.json) return printJson({ items: await reviewsOf(api, name) });
  const items = await startedReviewsOf(api, name);
  if (items.length === 0) print("The gateway relays to no server for your tenant.");
  await walkThrough(api, items, askToPin);
}

async function pin(name: string, digest: string, options: RemoteOptions): Promise<void> {
  const pinned = await (await import("../trust/review.ts")).pin(await remoteApi(options), name, digest);
  if (options.json) printJson(pinned);
  else print(`Pinned ${printable(name)}.`);
}

async function promote(name: string, tool: string, options: RemoteOptions): Promise<void> {
  const manifest = await (await import("../trust/review.ts")).promote(await remoteApi(options), name, tool);
  if (options.json) printJson(manifest);
  else print(printable(`Promoted ${tool} of ${name}.`));
}

async function lock(options: RemoteOptions & { lock?: string }): Promise<void> {
  const { lock: write, lockFileOf } = await import("../trust/lock.ts");
  const file = lockFileOf(options);
  const names = await write(await remoteApi(options), file);
  if (options.json) printJson({ file, servers: names });
  else print(printable(`Wrote ${file}, with the pins of ${names.join(", ") || "no server"}.`));
}

async function check(names: string[], options: CheckOptions & { lock?: string }): Promise<void> {
  const { lockFileOf } = await import("../trust/lock.ts");
  if (!(await (await import("../trust/check.ts")).check(names, lockFileOf(options), options))) process.exitCode = 1;
}

async function login(name: string, options: RemoteOptions & { port?: number }): Promise<void> {
  const { logIn } = await import("../server-login.ts");
  await logIn(await remoteApi(options), name, options.port ?? 0, (url) => {
    process.stderr.write(`Open this address in a browser on this machine:\n\n  ${printable(url)}\n\n`);
  });
  if (options.json) printJson({ server: name, logged_in: true });
  else print(`The gateway is logged in to ${printable(name)}.`);
}
