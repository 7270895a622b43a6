/** From imported servers to the entries and rules to write. Each step that starts or asks anything needs consent. */
import { existsSync, mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { attempt, messageOf, OnceoverError } from "../../../sdk/errors.ts";
import type { Environment } from "../../config/expansion.ts";
import { upFrom } from "../../config/paths/files.ts";
import { askYesOrNo } from "../shared/confirm.ts";
import { printable } from "../shared/terminal.ts";
import { loginAdvice, readEntry, type Import, type ImportedServer } from "./import.ts";
import { fitPreset, offerPresets, unknownTo } from "./offer-presets.ts";
import { proposalsOf, type Preset } from "./presets/preset.ts";
import { denyExcluded, proposeRules, type Proposal } from "./proposals.ts";
import { proposeSandboxes } from "./sandboxes.ts";
import { SERVER_CWD } from "./server-cwd.ts";
import { floatingPackage, floatsOtherwise, pin } from "./versions.ts";

/** Undefined means that the user has not said. */
export interface Consents {
  readonly pin?: boolean;
  readonly start?: boolean;
  readonly accept?: boolean;
  readonly sandbox?: boolean;
  readonly presets?: boolean;
  readonly json?: boolean;
}

export interface Proposed {
  readonly proposals: Proposal[];
  /** Whether the user has let the servers be started. */
  readonly started: boolean;
}

/** Changes the entries in place, and adds to the notes. */
export async function propose(
  imported: Import,
  env: Environment,
  folder: string,
  options: Consents,
): Promise<Proposed> {
  // Servers start in or below the config's folder, which is not to be left behind if nothing is written.
  const cwd = join(folder, SERVER_CWD);
  const missing = upFrom(cwd).filter((path) => !existsSync(path));
  attempt(() => mkdirSync(cwd, { recursive: true }));
  try {
    return await proposeIn(imported, env, folder, options);
  } finally {
    for (const path of missing) attempt(() => rmdirSync(path));
  }
}

async function proposeIn(imported: Import, env: Environment, folder: string, options: Consents): Promise<Proposed> {
  await pinVersions(imported, options);
  const wantsSandbox = async (question: string) => options.sandbox ?? confirm(question, options);
  await proposeSandboxes(imported, env, folder, wantsSandbox, options.start ?? options.accept);
  const presets = await offerPresets(
    imported,
    async (question) => options.presets ?? (options.start || options.accept || confirm(question, options)),
  );
  const toolsByServer = new Map<string, readonly unknown[]>();
  const listed = await proposalsFor(imported, presets, toolsByServer, env, folder, options);
  const proposals = [
    ...imported.servers.flatMap(({ name, tools }) => denyExcluded(name, tools)),
    ...imported.servers.flatMap((server) => {
      const preset = presets.get(server.name);
      const fitted = preset && fitPreset(preset, server, toolsByServer.get(server.name), imported.notes);
      return fitted ? proposalsOf(fitted, server.name) : [];
    }),
    ...(listed ?? []),
  ];
  return { proposals, started: listed !== undefined };
}

async function pinVersions({ servers, notes }: Import, options: Consents): Promise<void> {
  for (const { name } of servers.filter(floatsOtherwise)) {
    notes.push(`${name}: its version may float; write an exact one in its args`);
  }
  const floating = servers.flatMap((server) => floatingPackage(server) ?? []);
  if (floating.length === 0) return;
  const question = `These run whatever was published last: ${floating.map(({ spec }) => spec).join(", ")}. Ask your npm registry for today's versions, and fix them?`;
  const agreed = options.pin ?? (await confirm(question, options));
  for (const found of floating) {
    const version = agreed ? await pin(found) : undefined;
    const advice = agreed ? "npm named no version for it" : "--pin would fix it";
    const text = version
      ? `fixed ${found.name} at ${version}`
      : `${found.spec} floats (${advice}); write an exact version in its args`;
    notes.push(`${found.server.name}: ${text}`);
  }
}

/** For the servers that have no preset. Undefined if no server was started. The others' tools go into `toolsByServer`. */
async function proposalsFor(
  { servers, notes }: Import,
  presets: ReadonlyMap<string, Preset>,
  toolsByServer: Map<string, readonly unknown[]>,
  env: Environment,
  folder: string,
  options: Consents,
): Promise<Proposal[] | undefined> {
  if (servers.length === 0) return undefined;
  const question = `Start or contact ${servers.map(({ name }) => name).join(", ")}, to review their tools and propose rules? No tool is called.`;
  if (!(options.start ?? options.accept ?? (await confirm(question, options)))) {
    const bare = servers.map(({ name }) => name).filter((name) => !presets.has(name));
    if (bare.length > 0)
      notes.push(`no rules are proposed for ${bare.join(", ")} (--start would), so every call there needs approval`);
    for (const { name } of servers.filter(hasNoCredentials))
      notes.push(
        `${name}: if your client had you sign in to it, run "onceover servers login ${name}" once the gateway runs`,
      );
    return undefined;
  }
  const { listOffer } = await import("./list-offer.ts");
  const lists = servers.map(async (server) => {
    const { settings, unset } = readEntry(server, env, folder);
    const preset = presets.get(server.name);
    try {
      if (unset.length > 0 || !settings || settings.type === "external")
        throw new Error(`it needs ${unset.join(", ")}`);
      const offer = await listOffer(settings);
      if (!preset) return proposeRules(server.name, offer);
      toolsByServer.set(server.name, offer.tools);
      const unknown = unknownTo(preset, offer.tools).join(", ");
      if (unknown) notes.push(`${server.name}: the preset does not know ${unknown}, so they need approval`);
      return [];
    } catch (error) {
      const lost = preset ? "its preset was not compared with it" : "no rules proposed";
      notes.push(`${server.name}: ${lost}, since its tools could not be listed (${messageOf(error)})`);
      if (/HTTP 401/.test(messageOf(error)) && hasNoCredentials(server)) {
        server.entry.oauth = {};
        notes.push(`${server.name}: ${loginAdvice(server.name)}`);
      }
      return [];
    }
  });
  return (await Promise.all(lists)).flat();
}

/** Such a server may use OAuth all the same: clients learn that from its 401, so their configs often do not say. */
function hasNoCredentials({ entry }: ImportedServer): boolean {
  return "url" in entry && !entry.oauth && !entry.headers;
}

/** False unless a person at a terminal answers yes. */
export async function confirm(question: string, { json }: Consents): Promise<boolean> {
  if (json || !process.stdin.isTTY || !process.stderr.isTTY) return false;
  const answer = await askYesOrNo(printable(question), process.stderr);
  if (answer === undefined) throw new OnceoverError("cancelled", "cancelled; nothing was written");
  return answer;
}
