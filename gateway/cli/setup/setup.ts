/** `onceover setup`. Everything is worked out and shown first. The gateway's files are written before the client's. */
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ConfigError } from "../../../sdk/errors.ts";
import type { ClientName } from "../hook/names.ts";
import { valueAt } from "../init/client-file.ts";
import { rulesText, serversText } from "../init/config-text.ts";
import type { ImportedServer } from "../init/import.ts";
import { review, writeGateway } from "../init/init.ts";
import { CLIENT_PRESETS } from "../init/presets/clients.ts";
import { proposalsOf } from "../init/presets/preset.ts";
import { propose, type Consents } from "../init/propose.ts";
import { makeServerCwd } from "../init/server-cwd.ts";
import { showTokenOnce } from "../shared/approver-token.ts";
import { installedService } from "../shared/installed-service.ts";
import { printJson } from "../shared/terminal.ts";
import { clientChanges, hookObstacles } from "./client-changes.ts";
import { clientSettings } from "./clients.ts";
import { edited, valueOf } from "./edits.ts";
import { findServers } from "./find-servers.ts";
import { extendedConfig, findGatewayConfig, writeExtended, type GatewayConfig } from "./gateway-config.ts";
import { addToJournal, type FileChanges } from "./journal.ts";
import { readSettings, writeSettings } from "./settings-file.ts";
import { agrees, linesOf, showLines } from "./show.ts";
import { environmentOf, takeOver } from "./take-over.ts";

export interface SetupOptions extends Consents {
  readonly config?: string;
  readonly yes?: boolean;
  readonly project?: boolean;
}

const STILL_ASKS: Partial<Record<ClientName, string>> = {
  gemini:
    "Gemini CLI runs no hook in an untrusted folder or with --acp, and asks for itself there. It also asks about commands if you turn its interactive shell on",
  cursor:
    "Cursor does not tell the hook which server a tool is of, so a call to one is decided by the hook and again by the gateway",
  copilot:
    "Copilot CLI does not tell the hook where a server is, so a call to one is decided by the hook and again by the gateway",
};

export async function setup(client: ClientName, options: SetupOptions): Promise<void> {
  if (installedService())
    throw new ConfigError(
      'the config is the service\'s now: run "onceover service uninstall", then setup, and install again',
    );
  const settings = clientSettings(client);
  const obstacles = hookObstacles(settings);
  if (obstacles.length > 0) throw new ConfigError(obstacles.join("\n"));
  const gateway = findGatewayConfig(options.config);
  const builtIn = builtInServer(client, gateway);
  const found = findServers(client, settings, options.project === true);
  const { imported, routes } = takeOver(found.entries, gateway);
  const { secrets, notes } = imported;
  notes.push(...found.notes, ...[STILL_ASKS[client] ?? [], settings.stillAsks ?? []].flat());

  const files = clientChanges(client, settings, gateway, routes).map((one) => ({
    ...one,
    seen: readSettings(one.file) ?? "",
  }));
  for (const { file, seen, changes } of files) edited(file, seen, changes.flat());
  const proposed = await propose(imported, environmentOf(secrets.values, gateway), dirname(gateway.file), options);
  const servers = [...builtIn, ...imported.servers];
  const preset = CLIENT_PRESETS.filter(({ name }) => name === client && builtIn.length > 0);
  const proposals = [...preset.flatMap((one) => proposalsOf(one, client)), ...proposed.proposals];
  const added = { mcpServers: serversText(servers), rules: rulesText(proposals) };
  const extended = gateway.settings && extendedConfig(gateway.file, added);
  const variables = new Map(
    [...secrets.values].filter(([name]) => !gateway.variables.has(name) && added.mcpServers.includes(`\${${name}}`)),
  );

  const ofConfig = [
    ...added.mcpServers.split("\n").filter(Boolean),
    ...proposals.map(({ rule }) => `  rule ${rule.name}: ${rule.action}`),
  ];
  const shown = [
    { file: gateway.file, changes: ofConfig.map((line) => `+${line.slice(1)}`) },
    { file: gateway.envFile, changes: [...variables.keys()].map((name) => `+ ${name}`) },
    ...files.map((one) => ({ file: one.file, changes: linesOf(one, true) })),
  ].filter(({ changes }) => changes.length > 0);
  const plan = { config: gateway.file, files: shown };
  const show = options.json ? () => {} : showLines;
  for (const { file, changes } of shown) show(file, changes);
  show("Notes", notes);
  if (shown.length === 0) show(`${client} is set up already.`, ["There is nothing to change."]);
  if (shown.length === 0 || !(await agrees(options)))
    return options.json ? printJson({ applied: false, ...plan, notes }) : undefined;

  const told = notes.length;
  for (const one of files) currentText(one);
  if (extended !== undefined) {
    const cwds = servers.map(({ entry }) => entry.cwd);
    makeServerCwd(gateway.file, cwds);
    writeExtended(gateway, extended, variables);
  }
  const written =
    extended === undefined ? await writeGateway(gateway.file, { ...imported, servers }, proposals, options) : undefined;
  // A terminal that is closed from here on must not cost the only copy of the token.
  const approverToken = written?.approver.sealed ? undefined : written?.approver.token;
  if (approverToken && !options.json) showTokenOnce(approverToken);
  const texts = files.map((one) => edited(one.file, currentText(one), one.changes.flat()));
  const backups = addToJournal(client, files);
  for (const [index, { file }] of files.entries()) writeSettings(file, texts[index] ?? "");
  if (written && proposed.started) await review(gateway.file, written.approver.token, notes, options);

  if (options.json) return printJson({ applied: true, ...plan, backups, approver_token: approverToken, notes });
  const flag =
    options.config === undefined ? "" : ` --config ${JSON.stringify(gateway.file).replace(/^"([\w./-]+)"$/, "$1")}`;
  show("Notes", notes.slice(told));
  show("Backups", backups);
  show("Next", [
    `1. Start the gateway, review new servers and approve calls as they come: onceover serve --watch${flag}`,
    `2. Start ${client} anew. While the gateway is not running, its tools are refused.`,
    `To leave: onceover setup ${client} --undo`,
  ]);
}

/** The server that the hook's calls go to, unless the config has it. */
function builtInServer(client: ClientName, { file, settings }: GatewayConfig): ImportedServer[] {
  const present = settings?.servers.get(client);
  if (present && present.type !== "external")
    throw new ConfigError(`${file} has a server named ${client}, and the hook needs that name: rename it`);
  const entry = { type: "external", timeout: "15m" };
  return present ? [] : [{ name: client, entry, sources: [], tools: { excluded: [], only: undefined } }];
}

/** A running client writes to its files all the time. That matters only if it touched what was shown. */
function currentText({ file, changes, seen }: FileChanges & { readonly seen: string }): string {
  const text = readSettings(file) ?? "";
  const [then, now] = [valueOf(file, seen), valueOf(file, text)];
  if (changes.flat().every(({ path }) => isDeepStrictEqual(valueAt(then, path), valueAt(now, path)))) return text;
  throw new ConfigError(`${file} has changed in the meantime, so it was left alone: run setup again`);
}
