/** Which of a client's entries become new servers of the gateway, and which it serves already. */
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Rule } from "../../../sdk/policy/rules.ts";
import type { Environment } from "../../config/expansion.ts";
import type { ServerSettings } from "../../config/settings.ts";
import { CLIENT_NAMES } from "../hook/names.ts";
import type { ClientEntry } from "../init/client-file.ts";
import { SERVER_CWD } from "../init/server-cwd.ts";
import { importServers, readEntry, type Import, type ImportedServer } from "../init/import.ts";
import { denyExcluded } from "../init/proposals.ts";
import type { Route } from "./client-changes.ts";
import type { GatewayConfig } from "./gateway-config.ts";

/** Every client passes these on to the bridge, which may be what starts the gateway. */
const ALWAYS_SET = ["HOME", "PATH", "USER"];

export function takeOver(
  entries: readonly ClientEntry[],
  gateway: GatewayConfig,
): { imported: Import; routes: Route[] } {
  const folder = dirname(gateway.file);
  const served = [...(gateway.settings?.servers.values() ?? [])];
  const inUse = { servers: [...CLIENT_NAMES, ...served.map(({ name }) => name)], variables: gateway.variables };
  const routes: Route[] = [];
  const notes: string[] = [];
  const fresh = entries.filter((source) => {
    const { servers, secrets } = importServers([source], folder);
    const [server] = servers;
    if (!server) return true;
    const read = readEntry(server, environmentOf(secrets.values, gateway), folder);
    // The gateway would not start, and the hook would then deny everything.
    if (read.unset.length > 0) {
      notes.push(`${source.name}: left out, since ${read.unset.join(", ")} is not set. Set it, and run setup again`);
      return false;
    }
    const twins = served.filter((one) => read.settings && isSameOrigin(one, read.settings));
    const same = twins.find(({ name }) => excludesAlike(name, server, gateway));
    if (!same && twins[0])
      notes.push(
        `${source.name}: has other tools switched off than ${twins[0].name}, so it is a server of its own. Copy any rules that you wrote for that one`,
      );
    if (same) routes.push({ source, server: same.name });
    return !same;
  });
  const imported = importServers(fresh, folder, inUse);
  imported.notes.push(...notes);
  for (const server of imported.servers) {
    routes.push(...server.sources.map((source) => ({ source, server: server.name })));
    // The client took these from its environment, which the gateway may not have.
    const { values } = imported.secrets;
    const needed = readEntry(server, Object.fromEntries(values), folder).unset;
    for (const name of needed.filter((one) => !ALWAYS_SET.includes(one))) values.set(name, process.env[name] ?? "");
  }
  return { imported, routes };
}

/** Rules go by the server, so two clients can share one only if they switch off the same tools. */
function excludesAlike(name: string, { tools }: ImportedServer, { settings }: GatewayConfig): boolean {
  const { rules = [] } = JSON.parse(settings?.policy.text ?? "{}") as { rules?: Rule[] };
  const present = rules.filter((rule) => [`${name}-excluded`, `${name}-unlisted`].includes(String(rule.name)));
  return isDeepStrictEqual(
    present,
    denyExcluded(name, tools).map(({ rule }) => rule),
  );
}

export function environmentOf(secrets: ReadonlyMap<string, string>, { variables }: GatewayConfig): Environment {
  return { ...Object.fromEntries([...variables, ...secrets]), ...process.env };
}

/** An entry that names no folder is also the server of a config that names none. */
function isSameOrigin(served: ServerSettings, read: ServerSettings): boolean {
  if (!isDeepStrictEqual(originOf(served), originOf(read))) return false;
  if (served.type !== "stdio" || read.type !== "stdio") return true;
  return served.cwd === read.cwd || (read.writtenCwd === SERVER_CWD && served.writtenCwd === undefined);
}

/** What it runs or calls, but for a version that was fixed on the way in. */
function originOf(server: ServerSettings): unknown {
  if (server.type !== "stdio") return "url" in server ? [server.url, server.headers] : server.name;
  const args = server.args.map((word) => word.replace(/(?<=\w)@(?:latest|\d+\.\d+\.\d+\S*)$/, ""));
  return [server.command, args, server.env];
}
