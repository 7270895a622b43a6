/** `service install`. The originals are removed last, once the service answers, so a failure leaves the machine as it was. */
import { spawnSync } from "node:child_process";
import { chownSync, existsSync, lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { once } from "node:events";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { attempt, ConfigError, messageOf, OnceoverError } from "../../../sdk/errors.ts";
import { envLine, readEnvFile } from "../../config/env-file.ts";
import type { Settings } from "../../config/settings.ts";
import { ADMIN_POLICY } from "../hook/gemini-settings.ts";
import { envText } from "../init/config-text.ts";
import { makeServerCwd } from "../init/server-cwd.ts";
import { newApproverToken, showTokenOnce } from "../shared/approver-token.ts";
import { installedService, SERVICE, type Account, type InstalledService } from "../shared/installed-service.ts";
import type { ConfigOptions } from "../shared/options.ts";
import { urlOf } from "../shared/remote.ts";
import { SEALED_TOKEN } from "../shared/sealed-token.ts";
import { print, printable, printJson } from "../shared/terminal.ts";
import { actingAs, becomePlainRoot, changeableStep, copyPrivate, writeAsRoot } from "./files.ts";
import { managedHooks, type ManagedHook } from "./managed-hooks.ts";
import { hasServiceUser, serviceAccount, type ServiceManager } from "./manager.ts";
import {
  envFileBeside,
  loadForService,
  moveConfig,
  storedFolders,
  textOf,
  writtenCwds,
  type MovedConfig,
} from "./moved-config.ts";
import { draftProgram, putProgramInPlace } from "./program.ts";
import { FOLDERS, removeService, serviceManager } from "./system.ts";
import { makeTicketFolder } from "./tickets.ts";

const AGENT_TOKEN = "ONCEOVER_AGENT_TOKEN";
const LONGEST_START = 120_000;

export async function install(options: ConfigOptions): Promise<void> {
  becomePlainRoot("install");
  const manager = serviceManager();
  const installed = installedService();
  const { tokens, notes } = installed ? await upgrade(manager, installed) : await installAnew(manager, options);
  const settings = loadForService(SERVICE.config);
  const url = urlOf(settings);
  notes.push(`its approvers are: ${[...settings.approvers.keys()].join(", ")}`, ...unreachableFolders(settings));

  if (options.json)
    return printJson({ url, config: SERVICE.config, approver_tokens: Object.fromEntries(tokens), notes });
  print(`The gateway runs at ${url}, as the user ${SERVICE.user}. Change its config with: sudoedit ${SERVICE.config}`);
  for (const note of notes) print(`  ${printable(note)}`);
  print(
    `Next: "sudo -k", so that no agent finds sudo open; "onceover doctor"; and "${SERVICE.command} approvals watch".`,
  );
  for (const [name, token] of tokens) {
    print(`\nFor ${printable(name)}:`);
    showTokenOnce(token);
  }
}

interface Installed {
  /** New approvers' tokens that were not sealed, by name. */
  readonly tokens: ReadonlyMap<string, string>;
  readonly notes: string[];
}

async function installAnew(manager: ServiceManager, options: ConfigOptions): Promise<Installed> {
  const from = resolve(options.config);
  const owner = ownerOf(from);
  const moved = actingAs(owner, () => moveConfig(from));
  const { settings, variables } = moved;
  const { hooks, notes } = managedHooks(settings, variables.has(AGENT_TOKEN), {});
  refuseTakenPlaces(manager);
  await refuseTakenPort(settings);
  const tokens = await replaceExposedTokens(moved, options, notes);

  try {
    draftProgram();
    putProgramInPlace();
    manager.addUser();
    copyIn(moved, owner, serviceAccount());
    await start(manager, { from, owner }, hooks);
  } catch (error) {
    attempt(() => manager.stop());
    attempt(() =>
      removeService(
        manager,
        hooks.map(({ file }) => file),
      ),
    );
    throw new OnceoverError("not_installed", `${messageOf(error)}\nYour own files are as they were`);
  }
  notes.push(...removeOriginals(moved, owner));
  if (moved.rewritten.length > 0)
    notes.push(`the paths of ${moved.rewritten.join(", ")} are now written in full, so run "onceover servers review"`);
  return { tokens, notes };
}

async function upgrade(manager: ServiceManager, installed: InstalledService): Promise<Installed> {
  const hasToken = readEnvFile(SERVICE.envFile).has(AGENT_TOKEN);
  const { hooks, notes } = managedHooks(loadForService(SERVICE.config), hasToken, installed.hooks);
  draftProgram();
  manager.stop();
  putProgramInPlace();
  for (const file of Object.values(installed.hooks))
    if (!hooks.some((hook) => hook.file === file)) rmSync(file, { force: true });
  await start(manager, installed, hooks);
  return {
    tokens: new Map(),
    notes: ["it was installed already, so it keeps its config, and now runs this program", ...notes],
  };
}

/** Whoever ran sudo, or else whoever has the config's folder. */
function ownerOf(config: string): Account {
  const { SUDO_UID, SUDO_GID } = process.env;
  if (SUDO_UID && SUDO_GID) return { uid: Number(SUDO_UID), gid: Number(SUDO_GID) };
  const { uid = 0, gid = 0 } = attempt(() => lstatSync(dirname(config))) ?? {};
  return { uid, gid };
}

function refuseTakenPlaces(manager: ServiceManager): void {
  const places = [...FOLDERS, ...manager.files];
  const taken = [
    ...places.filter((path) => existsSync(path)),
    ...(hasServiceUser() ? [`the user ${SERVICE.user}`] : []),
  ];
  if (taken.length > 0)
    throw new ConfigError(
      `the service needs ${taken.join(", ")} for itself: move or remove what is there`,
      "already_exists",
    );
  const open = places.map(changeableStep).find(Boolean);
  if (open) throw new ConfigError(`someone other than root can write to ${open}, and so could replace the service`);
}

/** A store that is in use cannot be copied. */
async function refuseTakenPort({ listen }: Settings): Promise<void> {
  const socket = connect(listen);
  const isTaken = await once(socket, "connect").then(
    () => true,
    () => false,
  );
  socket.destroy();
  if (isTaken)
    throw new ConfigError(`something listens on port ${listen.port}: stop the gateway first`, "cannot_listen");
}

/** The first that gets a passphrase is kept, sealed. The others are given back, to be shown. */
async function replaceExposedTokens(
  { exposed, document, variables }: MovedConfig,
  { json }: ConfigOptions,
  notes: string[],
) {
  const tokens = new Map<string, string>();
  for (const name of exposed) {
    const { token, tokenSha256, sealed } = await newApproverToken({ json: json || variables.has(SEALED_TOKEN) });
    for (const key of ["token", "tokens"]) document.deleteIn(["approvers", name, key]);
    document.setIn(["approvers", name, "tokenSha256"], `sha256:${tokenSha256}`);
    if (sealed) variables.set(SEALED_TOKEN, sealed);
    else tokens.set(name, token);
    notes.push(`${name} has a new token, since an agent could read the old one`);
  }
  variables.delete("ONCEOVER_APPROVER_TOKEN");
  return tokens;
}

function copyIn({ settings, document, variables }: MovedConfig, owner: Account, service: Account): void {
  const sealed = variables.get(SEALED_TOKEN);
  if (sealed) writeAsRoot(SERVICE.sealedToken, `${sealed}\n`, owner.gid);
  writeAsRoot(
    SERVICE.envFile,
    envText(new Map([...variables].filter(([name]) => name !== SEALED_TOKEN)), []),
    service.gid,
  );
  writeAsRoot(SERVICE.config, textOf(document), service.gid);
  makeServerCwd(SERVICE.config, writtenCwds(settings));
  mkdirSync(dirname(SERVICE.home), { recursive: true });
  for (const folder of [SERVICE.home, SERVICE.dataDir]) {
    mkdirSync(folder, { mode: 0o700 });
    chownSync(folder, service.uid, service.gid);
  }
  for (const name of storedFolders(settings)) {
    const path = join(settings.dataDir, name);
    if (existsSync(path))
      copyPrivate({ path, account: owner }, { path: join(SERVICE.dataDir, name), account: service });
  }
}

async function start(
  manager: ServiceManager,
  { from, owner }: Pick<InstalledService, "from" | "owner">,
  hooks: readonly ManagedHook[],
): Promise<void> {
  const settings = loadForService(SERVICE.config);
  const url = urlOf(settings);
  const agentToken = readEnvFile(SERVICE.envFile).get(AGENT_TOKEN);
  if (agentToken)
    writeAsRoot(
      SERVICE.hookEnv,
      `${envLine("ONCEOVER_URL", url)}\n${envLine("ONCEOVER_TOKEN", agentToken)}\n`,
      owner.gid,
    );
  const files = Object.fromEntries(hooks.map(({ client, file }) => [client, file]));
  writeAsRoot(
    SERVICE.record,
    `${JSON.stringify({ url, from, owner, hooks: files } satisfies InstalledService, null, 2)}\n`,
  );
  if (hooks.some(({ file }) => file === ADMIN_POLICY)) makeTicketFolder(serviceAccount());
  for (const { file, text } of hooks) writeAsRoot(file, text);
  manager.start(settings);

  const probe = `${urlOf({ listen: settings.listen })}/healthz`;
  const signal = AbortSignal.timeout(LONGEST_START);
  while (
    !(await fetch(probe, { signal }).then(
      ({ ok }) => ok,
      () => false,
    ))
  ) {
    if (signal.aborted) throw new OnceoverError("not_started", `the gateway did not start; see "${manager.log}"`);
    await sleep(200);
  }
}

/** Clients still need the agent's token. Gives notes on what had to stay. */
function removeOriginals({ settings, envFile, variables }: MovedConfig, owner: Account): string[] {
  const isOurs = envFile === envFileBeside(settings.file);
  const originals = [...storedFolders(settings).map((name) => join(settings.dataDir, name)), settings.file];
  try {
    actingAs(owner, () => {
      for (const path of originals) rmSync(path, { recursive: true, force: true });
      if (isOurs) writeFileSync(envFile, envText(new Map([...variables].filter(([name]) => name === AGENT_TOKEN)), []));
    });
  } catch (error) {
    return [`the old keys and secrets may still be there (${messageOf(error)}): remove them yourself`];
  }
  return envFile === undefined || isOurs
    ? []
    : [`${envFile} was copied, and is still there: take the servers' secrets out of it`];
}

/** Root does not open a person's folders to the service unasked. */
function unreachableFolders({ servers }: Settings): string[] {
  const account = serviceAccount();
  const lacks = (flag: string) => (path: string) => spawnSync("/bin/test", [flag, path], account).status !== 0;
  return [...servers.values()].flatMap((server) => {
    const { read = [], write = [] } = (server.type === "stdio" && server.sandbox) || {};
    const needed = server.type === "stdio" ? [server.cwd] : server.type === "sql" && server.root ? [server.root] : [];
    const closed = [...[...needed, ...read].filter(lacks("-r")), ...write.filter(lacks("-w"))];
    const advice = `give the user ${SERVICE.user} access, as ${SERVICE.program}/docs/guides/service.md shows`;
    return closed.length === 0 ? [] : [`${server.name} cannot use ${[...new Set(closed)].join(", ")} yet: ${advice}`];
  });
}
