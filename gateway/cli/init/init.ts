/** `onceover init`. Nothing is written until everything is known, and nothing that exists is written over. */
import { lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt, ConfigError, messageOf } from "../../../sdk/errors.ts";
import { freshToken, newApproverToken } from "../shared/approver-token.ts";
import type { ConfigOptions } from "../shared/options.ts";
import { SEALED_TOKEN } from "../shared/sealed-token.ts";
import { printable } from "../shared/terminal.ts";
import { readClientFile } from "./client-file.ts";
import { configText, ENV_FILE, envText } from "./config-text.ts";
import { ignoreOwnFiles } from "./gitignore.ts";
import { importServers, readEntry, type Import } from "./import.ts";
import type { Proposal } from "./proposals.ts";
import { propose, type Consents } from "./propose.ts";
import { reportJson, reportText } from "./report.ts";
import { makeServerCwd } from "./server-cwd.ts";

export interface InitOptions extends ConfigOptions, Consents {
  readonly from?: string;
}

export async function init(options: InitOptions): Promise<void> {
  const config = resolve(options.config);
  const folder = dirname(config);
  refuseUnfitPlace(config);

  const client = options.from === undefined ? undefined : readClientFile(options.from);
  const imported = importServers(client?.entries ?? [], folder);
  const { servers, secrets, notes } = imported;
  if (client && servers.length === 0) {
    throw new ConfigError([`no server in ${options.from} could be imported`, ...notes.map(printable)].join("\n"));
  }
  const env = { ...Object.fromEntries(secrets.values), ...process.env };
  const { proposals, started } = await propose(imported, env, folder, options);
  const { envFile, agentToken, approver, unset } = await writeGateway(config, imported, proposals, options);

  const rules = proposals.map(({ rule }) => rule);
  const reviewed = started && unset.length === 0 ? await review(config, approver.token, notes, options) : undefined;
  const withheld = reviewed ?? servers.map(({ name }) => name);
  const approverToken = approver.sealed ? undefined : approver.token;
  const report = options.json ? reportJson : reportText;
  report({ config, envFile, agentToken, approverToken, client, servers, rules, unset, notes, withheld });
}

export function refuseUnfitPlace(config: string): void {
  if (/\.jsonc?$/i.test(config)) throw new ConfigError("init writes YAML: give --config a name that ends in .yaml");
  for (const file of [config, join(dirname(config), ENV_FILE)]) refuseExisting(file);
}

/** A new config and its env file, with fresh tokens. */
export async function writeGateway(
  config: string,
  { servers, secrets, notes }: Import,
  proposals: readonly Proposal[],
  options: Consents,
) {
  const folder = dirname(config);
  const envFile = join(folder, ENV_FILE);
  const env = { ...Object.fromEntries(secrets.values), ...process.env };
  const unset = [...new Set(servers.flatMap((server) => readEntry(server, env, folder).unset))];
  const agentToken = freshToken();
  const approver = await newApproverToken(options);
  const tokens = new Map([["ONCEOVER_AGENT_TOKEN", agentToken]]);
  if (approver.sealed) tokens.set(SEALED_TOKEN, approver.sealed);
  const text = configText(schemaLocation(folder), approver.tokenSha256, servers, proposals);
  const used = [...secrets.values].filter(([name]) => text.includes(`\${${name}}`));
  writeBoth(envFile, envText(new Map([...tokens, ...used]), unset), config, text);
  makeServerCwd(
    config,
    servers.map(({ entry }) => entry.cwd),
  );
  notes.push(...ignoreOwnFiles(folder));

  if (used.length > 0) notes.push(`moved to ${ENV_FILE}: ${used.map(([name]) => name).join(", ")}`);
  for (const [name] of [...tokens, ...used].filter(([variable]) => variable in process.env)) {
    notes.push(`${name} is also set in your environment, which wins over ${ENV_FILE}`);
  }
  return { envFile, agentToken, approver, unset };
}

/** The servers that are still withheld after their first review, if there was one. */
export async function review(
  config: string,
  token: string,
  notes: string[],
  options: Consents,
): Promise<string[] | undefined> {
  if (!options.accept && (options.json || !process.stdin.isTTY || !process.stdout.isTTY)) return undefined;
  try {
    return await (await import("./first-review.ts")).firstReview(config, token, options);
  } catch (error) {
    // The files are written, and the user still needs to hear what to do with them.
    notes.push(`the first review did not finish (${messageOf(error)})`);
    return undefined;
  }
}

/** Relative where the package is installed under the config's folder, so that the path also works on a colleague's machine. */
function schemaLocation(folder: string): string {
  const url = import.meta.resolve("onceover/package.json").replace(/package\.json$/, "onceover.schema.json");
  const path = relative(folder, fileURLToPath(url)).replaceAll("\\", "/");
  return /^(?!\.\.)[\w@./-]+$/.test(path) ? `./${path}` : url;
}

function refuseExisting(file: string): void {
  if (!attempt(() => lstatSync(file))) return;
  const advice = "init never overwrites, so move it away or give --config a path in another folder";
  throw new ConfigError(`${relative(".", file) || file} already exists: ${advice}`, "already_exists");
}

function writeBoth(envFile: string, secrets: string, config: string, text: string): void {
  let written = false;
  try {
    mkdirSync(dirname(config), { recursive: true });
    writeFileSync(envFile, secrets, { flag: "wx", mode: 0o600 });
    written = true;
    writeFileSync(config, text, { flag: "wx" });
  } catch (error) {
    if (written) rmSync(envFile);
    throw new ConfigError(`cannot write ${written ? config : envFile}: ${messageOf(error)}`, "unwritable_file");
  }
}
