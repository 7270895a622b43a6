/** The sandbox that `init` proposes for an imported server. */
import { homedir, tmpdir } from "node:os";
import { basename, resolve } from "node:path";
import { messageOf } from "../../../sdk/errors.ts";
import type { StdioServer } from "../../config/settings.ts";
import { findBubblewrap } from "../../upstream/sandbox/bubblewrap.ts";
import { isWithin, statOf } from "../../config/paths/files.ts";
import { npmCache } from "../../upstream/sandbox/launch.ts";
import { dataFolders, unmetNeed } from "../../upstream/sandbox/needs.ts";
import { installedProgram } from "../../upstream/sandbox/npx.ts";
import { exposingSettings } from "../../config/paths/own-files.ts";
import type { Environment } from "../../config/expansion.ts";
import { ENV_FILE } from "./config-text.ts";
import { readEntry, type Import, type ImportedServer } from "./import.ts";
import { SERVER_CWD } from "./server-cwd.ts";
import { escaped } from "./variables.ts";

const NEEDS_NO_NETWORK = /server-(?:filesystem|memory|sequential-thinking)/;

/**
 * With a yes, each proposal becomes part of its entry. Otherwise it is written there as a comment. `mayStart` is
 * undefined if the user has not said, and a yes to the sandbox then also lets each server be tried in it.
 */
export async function proposeSandboxes(
  { servers, notes }: Import,
  env: Environment,
  folder: string,
  agrees: (question: string) => Promise<boolean>,
  mayStart: boolean | undefined,
): Promise<void> {
  for (const server of servers) hideOwnFiles(server, env, folder, notes);
  const children = servers.filter((server) => canBeSandboxed(server) && !server.entry.sandbox);
  if (children.length === 0) return;
  const bubblewrap = findBubblewrap();
  if ("problem" in bubblewrap) {
    const names = namesOf(children);
    notes.push(`${names} can read whatever the gateway can, and no sandbox is available: ${bubblewrap.problem}`);
    return;
  }
  const giveUp = ({ name }: ImportedServer, why: string): [] => {
    notes.push(`${name}: gets no sandbox, since ${why}. So it can read the gateway's keys`);
    return [];
  };
  const candidates = children.flatMap((server) => {
    const need = knownProblem(server, env, folder);
    return need === undefined ? [server] : giveUp(server, need);
  });
  if (candidates.length === 0) return;
  const agreed = await agrees(
    `Run ${namesOf(candidates)} in a sandbox? Each will see only its own code and the paths that its entry names, and is started now to try that.`,
  );
  const trials = candidates.map(async (server) => {
    const trial = (mayStart ?? agreed) ? await tryInSandbox(server, env, folder) : "untried";
    if (typeof trial !== "string") return giveUp(server, `it starts without one, but in one ${trial.failure}`);
    server.proposedSandbox = proposalFor(server, env, folder);
    if (agreed) [server.entry.sandbox, server.proposedSandbox] = [server.proposedSandbox, undefined];
    return [{ ...server, trial }];
  });
  const proposed = (await Promise.all(trials)).flat();
  if (proposed.length === 0) return;
  notes.push(
    agreed
      ? `sandboxed ${namesOf(proposed)}: check each one's paths, and turn its network off if it needs none`
      : `a sandbox is proposed for ${namesOf(proposed)}, in a comment (--sandbox would turn it on); without one, a server can read the gateway's keys`,
  );
  const untried = proposed.filter(({ trial }) => trial === "untried");
  if (untried.length > 0)
    notes.push(`${namesOf(untried)}: not seen to start in that sandbox. "onceover doctor" tries one that is on`);
}

function namesOf(servers: readonly ImportedServer[]): string {
  return servers.map(({ name }) => name).join(", ");
}

function canBeSandboxed({ entry }: ImportedServer): boolean {
  return "command" in entry && !/\b(?:docker|podman)(?:\.exe)?$/.test(String(entry.command));
}

/** Undefined while a variable that it needs is unset. */
function settingsOf(server: ImportedServer, env: Environment, folder: string, sandbox?: object) {
  const { settings, unset } = readEntry({ ...server, entry: { ...server.entry, sandbox } }, env, folder);
  return settings?.type === "stdio" && unset.length === 0 ? settings : undefined;
}

function knownProblem(server: ImportedServer, env: Environment, folder: string): string | undefined {
  const settings = settingsOf(server, env, folder, proposalFor(server, env, folder));
  if (!settings) return undefined;
  const unfit = dataFolders(settings).find((path) => !canHoldData(path, folder));
  return unfit === undefined ? unmetNeed(settings) : `its data needs a folder of its own, and is in ${unfit}`;
}

function canHoldData(path: string, configFolder: string): boolean {
  return (
    statOf(path) !== undefined &&
    ![homedir(), tmpdir(), configFolder, resolve(configFolder, SERVER_CWD)].some((wide) => isWithin(wide, path))
  );
}

/** A failure is the sandbox's only if the server does start without it, as it has so far under its client. */
async function tryInSandbox(
  server: ImportedServer,
  env: Environment,
  folder: string,
): Promise<"works" | "untried" | { failure: string }> {
  const [inside, outside] = [proposalFor(server, env, folder), undefined].map((sandbox) =>
    settingsOf(server, env, folder, sandbox),
  );
  if (!inside || !outside) return "untried";
  const { listOffer } = await import("./list-offer.ts");
  const failureOf = (settings: StdioServer) => listOffer(settings).then(() => undefined, messageOf);
  if ((await failureOf(inside)) === undefined) return "works";
  if ((await failureOf(outside)) !== undefined) return "untried";
  // That start may have fetched the package, which is all that the sandbox lacked.
  const failure = await failureOf(inside);
  return failure === undefined ? "works" : { failure };
}

/** The gateway starts a server that names the config's folder only in a sandbox, so there is nothing to ask. */
function hideOwnFiles(server: ImportedServer, env: Environment, folder: string, notes: string[]): void {
  const { settings } = readEntry(server, env, folder);
  if (settings?.type !== "stdio" || exposingSettings(settings).length === 0) return;
  const isSandboxed = canBeSandboxed(server) && !("problem" in findBubblewrap());
  if (isSandboxed) server.entry.sandbox = proposalFor(server, env, folder);
  const effect = isSandboxed
    ? "so it runs in a sandbox that hides the gateway's files, and cannot add or replace a file directly beside them"
    : "and cannot be sandboxed here, so the gateway will refuse to start";
  const remedy = `${isSandboxed ? "To avoid that, run" : "Run"} init in a folder that no server names, such as ~/gate`;
  notes.push(`${server.name} serves the folder that holds ${ENV_FILE}, ${effect}. ${remedy}`);
}

/** A folder among its arguments or variables is taken to be where it works, and a file to be one that it reads. */
function proposalFor(server: ImportedServer, env: Environment, folder: string): object {
  const { settings } = readEntry(server, env, folder);
  if (settings?.type !== "stdio") return { read: [], write: [], network: true };
  const given = [...settings.args, ...Object.values(settings.env)].filter((text) => /^\.{0,2}\/|^\.$/.test(text));
  const exposing = exposingSettings(settings).map(({ path }) => path);
  const data = dataFolders(settings).filter((path) => canHoldData(path, folder));
  const paths = [...new Set([...given.map((text) => resolve(settings.cwd, text)), ...exposing, ...data])];
  const isRead = (path: string) => !/\.(?:[cm]?[jt]s|py)$/.test(path) && !data.some((top) => isWithin(path, top));
  return {
    read: paths.filter((path) => statOf(path)?.isFile() && isRead(path)).map(escaped),
    write: paths.filter((path) => statOf(path)?.isDirectory()).map(escaped),
    network: needsNetwork(settings),
  };
}

function needsNetwork(server: StdioServer): boolean {
  const mustFetch = basename(server.command) === "npx" && !installedProgram(server, server.cwd, npmCache(server.env));
  return mustFetch || !NEEDS_NO_NETWORK.test([server.command, ...server.args].join(" "));
}
