/** The entries of a client that `setup` can take over. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ClientName } from "../hook/names.ts";
import { readClientConfig, recordAt, serversIn, textsOf, type ClientEntry } from "../init/client-file.ts";
import { goesThroughGateway, namesCurrentFolder } from "../init/import.ts";
import type { ClientSettings } from "./clients.ts";

const configIn = (file: string) => (existsSync(file) ? readClientConfig(file) : {});

interface Found {
  readonly entries: ClientEntry[];
  readonly notes: string[];
}

export function findServers(client: ClientName, settings: ClientSettings, mayChangeProject: boolean): Found {
  const { entries, notes } = entriesOf(client, settings, mayChangeProject);
  // The gateway starts a server in one folder, so from another project its calls would reach this one.
  const followsClient = ({ project, value }: ClientEntry) => !project && namesCurrentFolder(recordAt(value, []));
  const left = entries
    .filter(followsClient)
    .map(
      ({ name }) =>
        `${name}: left with the client, since it works on whichever project is open. The hook asks about each of its calls`,
    );
  const denials = client === "claude-code" ? textsOf(recordAt(configIn(settings.hooks), ["permissions"]).deny) : [];
  const taken = entries.filter((entry) => !followsClient(entry));
  return {
    entries: taken.map((entry) => ({ ...entry, excluded: [...entry.excluded, ...deniedTools(denials, entry.name)] })),
    notes: [...notes, ...left],
  };
}

/** Claude Code writes `mcp__SERVER__TOOL`, or `mcp__SERVER` for all. */
function deniedTools(denials: readonly string[], server: string): string[] {
  const name = `mcp__${server.replace(/[^\w-]/g, "_")}`;
  return denials.flatMap((one) => (one === name ? "*" : one.startsWith(`${name}__`) ? one.slice(name.length + 2) : []));
}

function entriesOf(client: ClientName, settings: ClientSettings, mayChangeProject: boolean): Found {
  const entriesIn = (file: string) => serversIn(file, configIn(file)).entries;
  const isDirect = ({ value }: ClientEntry) => !goesThroughGateway(value);
  const { servers, projectServers } = settings;
  const own = entriesIn(servers)
    .filter(isDirect)
    .map((entry) => (client === "gemini" ? { ...entry, dialect: "gemini" as const } : entry));
  const shared = projectServers === undefined ? [] : entriesIn(projectServers).filter(isDirect);
  if (projectServers === undefined || shared.length === 0) return { entries: own, notes: [] };
  if (mayChangeProject) return { entries: [...own, ...shared], notes: [] };
  if (client === "claude-code") {
    const { entries, notes } = outranked(shared, dirname(projectServers), settings);
    return { entries: [...own, ...entries], notes };
  }
  const names = shared.map(({ name }) => name).join(", ");
  const note = `${projectServers} may be shared, so it stays as it is (--project would change it). The hook asks about each call to ${names}`;
  return { entries: own, notes: [note] };
}

/**
 * In Claude Code a user's entry for a project outranks the project's own file, which can so stay as it is. Such an entry
 * needs no consent there, so only the servers that the user has agreed to get one.
 */
function outranked(shared: readonly ClientEntry[], project: string, { servers, hooks }: ClientSettings) {
  const state = recordAt(configIn(servers), ["projects", project]);
  // A repository can bring a settings.local.json of its own.
  const local = state.hasTrustDialogAccepted === true ? configIn(join(project, ".claude/settings.local.json")) : {};
  const settings = [state, local, configIn(hooks)];
  const lists = (key: string, name: string) => settings.some((one) => textsOf(one[key]).includes(name));
  const isAgreed = ({ name }: ClientEntry) =>
    (lists("enabledMcpjsonServers", name) || settings.some((one) => one.enableAllProjectMcpServers === true)) &&
    !lists("disabledMcpjsonServers", name) &&
    !lists("disabledMcpServers", name);
  const inForce = shared.filter(({ name }) => !Object.hasOwn(recordAt(state, ["mcpServers"]), name));
  const section = ["projects", project, "mcpServers"];
  return {
    entries: inForce.filter(isAgreed).map((entry) => ({ ...entry, file: servers, section })),
    notes: inForce
      .filter((entry) => !isAgreed(entry))
      .map(({ name }) => `${name}: left out, since Claude Code has it in .mcp.json and you have not enabled it`),
  };
}
