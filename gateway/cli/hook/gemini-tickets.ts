/**
 * Gemini CLI takes no "allow" from a hook, and its policies cannot tell whether one ran. They can ask whether a path leads
 * into the workspace. So the hook adds a ticket to a call: a path that leads to the call's folder, for this Gemini CLI and
 * until the call ends. Gemini CLI saves each input in its chat, so nothing that stays true could serve as this proof.
 */
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { attempt } from "../../../sdk/errors.ts";
import type { RawJson } from "../../../sdk/json/raw-json.ts";
import type { Allowed, TicketOrder } from "../../api/hooks.ts";
import type { ToolEvent } from "./clients.ts";
import { realPathOf } from "./disk.ts";
import {
  ADMIN_POLICY,
  allowsEveryCommand,
  clashesWithOtherHook,
  extensionFolders,
  hasInteractiveShell,
  hasPolicyPaths,
  policyOnFolders,
  restrictingPolicy,
  userPolicyFile,
} from "./gemini-settings.ts";
import { BINDS_PROCESS, checkedLink, ENDING, linkTicket, TICKET_NAME, ticketOf, userPrefix } from "./ticket-links.ts";
import { watchTicket } from "./ticket-watcher.ts";

/** Gemini CLI checks each part of a command again, with no other input but `dir_path`. So a command runs in its ticket. */
export const SHELL = "run_shell_command";
export const SHELL_KEY = "dir_path";
export const OTHERS_KEY = "_onceover";

/** Gemini CLI has a question of its own for these, as for the shell. `activate_skill` takes no further input. */
export const ASKING_TOOLS = ["write_file", "replace", "web_fetch", "read_many_files", "invoke_agent"];
/** With the shell, all that reach a file or the network and can take a ticket. */
export const TICKETED_TOOLS = [
  ...ASKING_TOOLS,
  "read_file",
  "list_directory",
  "glob",
  "grep_search",
  "search_file_content",
  "google_web_search",
  "read_mcp_resource",
  "list_mcp_resources",
];

interface PreparedTicket {
  /** For the service's gateway. */
  readonly order: TicketOrder | undefined;
  /** Does the slow part of `issue` ahead of it. */
  readonly warmUp: () => void;
  /** Gives the members to add to the call's input, or undefined if it gets no ticket. */
  issue(answer: Allowed): Record<string, string | undefined> | undefined;
}

/** Throws if the service needs a ticket and there can be none, which is best known before an approval is spent. */
export function prepareTicket(call: ToolEvent): PreparedTicket | undefined {
  const { tool, input, cwd } = call;
  const isShell = tool === SHELL;
  // On a terminal the command's PWD would be the ticket, and `cd ..` would lead astray.
  if (isShell ? hasInteractiveShell(cwd) : !TICKETED_TOOLS.includes(tool)) return undefined;
  const folder = isShell ? input.get(SHELL_KEY)?.asString() : undefined;
  const obstacle = folder === undefined ? undefined : whyNotIn(folder, cwd);
  const isRequired = existsSync(ADMIN_POLICY);
  if (isRequired && obstacle) throw new Error(obstacle);
  // Gemini CLI would misread a % in the ticket's own folder.
  const spares = !obstacle && (isRequired || !userPrefix().includes("%")) && maySpare(call);
  if (!spares && !isRequired) return undefined;

  const [id, client] = [randomBytes(16).toString("hex"), clientOf(call.session)];
  const [link, own] = [userPrefix() + id, ticketOf(userPrefix(), true, id)];
  // Where any process could use a ticket, none may list them. The receipts have made the folder above.
  mkdirSync(dirname(link), { recursive: true, mode: BINDS_PROCESS ? 0o700 : 0o300 });
  const watched = { LINK: link, ENTERED: own, CHECKED: checkedLink(own), MARK: id.slice(0, 16) };
  let watcher: number | undefined;
  const warmUp = () => (watcher ??= watchTicket(call, { ...watched, CLIENT: BINDS_PROCESS ? `${client}` : "" }));
  return {
    order: isRequired ? { id, client, folder: dirname(link), spares } : undefined,
    warmUp,
    issue({ observed, ticket = own }) {
      if (observed && !isRequired) return undefined;
      // Through its watcher, the ticket is void even if that is killed, as with its container or machine.
      const watchedLink = `/proc/${warmUp()}/cwd/${TICKET_NAME}${id}`;
      symlinkSync(resolve(cwd, folder ?? "."), link);
      if (!isRequired) linkTicket(own, client, link, BINDS_PROCESS ? watchedLink : link);
      // A rule that looks anywhere in the input still meets the folder's name.
      return isShell ? { [SHELL_KEY]: ticket, folder } : { [OTHERS_KEY]: ticket };
    },
  };
}

/** Why no ticket can stand for a command's `dir_path`. */
function whyNotIn(folder: string, cwd: string): string | undefined {
  const policy = policyOnFolders();
  if (policy) return `a rule in ${policy} would not see its dir_path: move that rule to Onceover`;
  const real = (path: string) => realPathOf(path) ?? path;
  const isGuarded = /(^|\/)\.(gemini|vscode)(\/|$)/i.test(relative(real(cwd), real(resolve(cwd, folder))));
  return isGuarded
    ? "Gemini CLI takes no ticket for that dir_path: leave it out, and start the command with cd"
    : undefined;
}

/** Gemini CLI's process id. It gives this variable to a hook's shell, and lacks it itself. */
function clientOf(session: string, pid = process.ppid): number {
  const read = (name: string) => readFileSync(`/proc/${pid}/${name}`, "utf8");
  const isBetween = attempt(() => read("environ").split("\0").includes(`GEMINI_SESSION_ID=${session}`));
  return isBetween ? clientOf(session, Number(/^PPid:\s*(\d+)/m.exec(read("status"))?.[1])) : pid;
}

function maySpare({ tool, input, cwd }: ToolEvent): boolean {
  if (tool === SHELL ? allowsEveryCommand(cwd) : !ASKING_TOOLS.includes(tool)) return false;
  if (!existsSync(userPolicyFile()) || hasPolicyPaths(cwd) || clashesWithOtherHook(cwd)) return false;
  // The user's own rules outrank Onceover's, but an extension's do not. A rule may name a subagent as its tool.
  const names = [tool, input.get("agent_name")?.asString() ?? tool];
  return [...new Set(names)].every((name) => restrictingPolicy(extensionFolders(), name) === undefined);
}

/** Voids it at once, and leaves the rest to its watcher. `input` is the call's own, as the hook that follows it is told. */
export function removeTicket(tool: string, input: RawJson | undefined): void {
  const ticket = input?.get(tool === SHELL ? SHELL_KEY : OTHERS_KEY)?.asString() ?? "";
  const [, id] = new RegExp(`-([0-9a-f]{32})${ENDING}$`).exec(ticket) ?? [];
  if (id) rmSync(userPrefix() + id, { force: true });
}

/** The tool makes nothing of this member, and a model may repeat an old one from a resumed chat. */
export function withoutTicket(tool: string, input: RawJson): RawJson {
  return TICKETED_TOOLS.includes(tool) && input.get(OTHERS_KEY) ? input.with({ [OTHERS_KEY]: undefined }) : input;
}
