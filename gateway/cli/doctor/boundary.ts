/** What stands between an agent with a shell and the gateway: a passphrase, or a service's own user. */
import { accessSync, constants } from "node:fs";
import { attempt } from "../../../sdk/errors.ts";
import { outboundFetch } from "../../../sdk/network/fetch.ts";
import { statOf } from "../../config/paths/files.ts";
import { approversInClear } from "../../config/load.ts";
import { CLIENT_NAMES } from "../hook/names.ts";
import { changeableStep } from "../service/files.ts";
import { policyOf } from "../service/managed-hooks.ts";
import { run } from "../service/manager.ts";
import { serviceManager } from "../service/system.ts";
import { SERVICE, type InstalledService } from "../shared/installed-service.ts";
import { about, type Finding } from "./finding.ts";

const { ok, warn, fail } = about("boundary");

const SAME_USER =
  "an agent that runs as the gateway's user can edit the config to approve itself, read the keys and the servers' secrets, " +
  'answer in the gateway\'s place, and switch its hooks off. "sudo onceover service install" gives the gateway its own user';

/** For a config that is not the service's. */
export function checkSameUser(file: string): Finding[] {
  const names = approversInClear(file).join(", ");
  const first = names
    ? `none: whoever can read the gateway's files or environment has the token of ${names}. "onceover token" makes a sealed one`
    : "the weaker one: the config has only the hashes of approvers' tokens";
  return [warn(first), warn(SAME_USER)];
}

/** Needs no rights, so that it can be run as the agent's user. */
export async function checkService({ url, owner, hooks }: InstalledService): Promise<Finding[]> {
  const guarded = [SERVICE.command, `${SERVICE.program}/bin/node`, SERVICE.config, SERVICE.envFile, SERVICE.record];
  const files = [...guarded, ...serviceManager().files, ...Object.values(hooks)];
  const isOrdinary = ![0, statOf(SERVICE.home)?.uid].includes(process.getuid?.());
  const isReadable = (path: string) =>
    ((statOf(path)?.mode ?? 0) & 0o005) !== 0 || (isOrdinary && may(path, constants.R_OK));
  const holes = [
    ...files.filter((path) => !statOf(path)).map((path) => `${path} is missing`),
    ...new Set(
      files.flatMap((path) => changeableStep(path) ?? []).map((path) => `others than root can change ${path}`),
    ),
    ...[SERVICE.config, SERVICE.envFile, SERVICE.home].filter(isReadable).map((path) => `others can read ${path}`),
  ];
  const isUp = await outboundFetch(`${url}/healthz`, { signal: AbortSignal.timeout(5000) }).then(
    ({ ok: up }) => up,
    () => false,
  );
  const waysToRoot = [
    owner.uid === 0 && "the config came from root, and nothing holds an agent that runs as root",
    isOrdinary &&
      attempt(() => run("sudo", "-n", "true")) !== undefined &&
      'sudo asks you for no password now, so an agent is root too: try "sudo -k"',
    isOrdinary &&
      may("/var/run/docker.sock", constants.W_OK) &&
      "you can use Docker's socket, which makes an agent root",
  ];
  return [
    ...(holes.length > 0
      ? holes.map(fail)
      : [ok(`the service: only root can change its program and config, and only ${SERVICE.user} read its keys`)]),
    isUp ? ok(`it answers at ${url}`) : fail(`it does not answer at ${url}; see "${serviceManager().log}"`),
    ...waysToRoot.flatMap((message) => (message ? [warn(message)] : [])),
    ...CLIENT_NAMES.filter((client) => client in hooks).map((client) =>
      policyOf(client) in hooks
        ? warn(
            `${client}'s hook is in ${hooks[client]}. If it is off, ${hooks[policyOf(client)]} refuses the client's own tools, but not those of servers outside the gateway`,
          )
        : ok(`${client}'s hook is in ${hooks[client]}, where a user's own settings cannot disable it`),
    ),
    ...(Object.keys(hooks).length === 0
      ? [warn("no client's hook is in managed settings, so an agent can switch its own off")]
      : []),
  ];
}

function may(path: string, mode: number): boolean {
  return attempt(() => (accessSync(path, mode), true)) ?? false;
}
