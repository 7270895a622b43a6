/**
 * Gemini CLI takes no "allow" from a hook, and its policies cannot tell whether one ran. They can ask whether a path leads
 * into the workspace. So the hook adds a ticket to a call: the path of a new link to the call's folder, which it removes
 * when the call ends. Gemini CLI saves each input in its chat, so nothing that stays true could serve as this proof.
 */
import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { attempt } from "../../../sdk/errors.ts";
import type { RawJson } from "../../../sdk/json/raw-json.ts";
import { SERVICE } from "../shared/installed-service.ts";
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

/** Gemini CLI refuses a name that starts so, which keeps a removed ticket void in a workspace that holds its folder. */
const TICKET_NAME = ".env.ticket-";
/** Only these places count, since a cloned repository can have links too. */
export const SERVICE_PREFIX = join(SERVICE.tickets, TICKET_NAME);
export const userPrefix = (): string => join(homedir(), ".cache/onceover/tickets", TICKET_NAME);
/** Follows the prefix, if Gemini CLI is to spare its question. */
export const ALLOWED = "allowed-";

/** No hook follows a call that Gemini CLI refuses, so a ticket also expires. A command may wait while others are held. */
export const TICKET_SECONDS = 120;

interface Call {
  readonly tool: string;
  readonly input: RawJson;
  readonly cwd: string;
}

/** Gives the members to add to the call's input, or undefined where no policy looks for one. */
type Issue = (isAllowed: boolean) => Record<string, string | undefined> | undefined;

/** Throws if the service needs a ticket and there can be none, which is best known before an approval is spent. */
export function prepareTicket(call: Call): Issue | undefined {
  const { tool, input, cwd } = call;
  const isShell = tool === SHELL;
  // On a terminal the command's PWD would be the ticket, and `cd ..` would lead astray.
  if (isShell ? hasInteractiveShell(cwd) : !TICKETED_TOOLS.includes(tool)) return undefined;
  const folder = isShell ? input.get(SHELL_KEY)?.asString() : undefined;
  const blinded = folder === undefined ? undefined : policyOnFolders();
  const isRequired = existsSync(ADMIN_POLICY);
  if (isRequired) accessSync(SERVICE.tickets, constants.W_OK);
  if (isRequired && blinded)
    throw new Error(`a rule in ${blinded} would not see its dir_path: move that rule to Onceover`);

  return (isAllowed) => {
    const spares = isAllowed && !blinded && maySpare(call);
    if (!spares && !isRequired) return undefined;
    const name = (spares ? ALLOWED : "") + randomBytes(16).toString("hex");
    const ticket = (isRequired ? SERVICE_PREFIX : userPrefix()) + name;
    // A Gemini CLI that has no hook must not be able to list it.
    attempt(() => mkdirSync(dirname(ticket), 0o300));
    removeLater(ticket);
    symlinkSync(resolve(cwd, folder ?? "."), ticket);
    // A rule that looks anywhere in the input still meets the folder's name.
    return isShell ? { [SHELL_KEY]: ticket, folder } : { [OTHERS_KEY]: ticket };
  };
}

function maySpare({ tool, input, cwd }: Call): boolean {
  if (tool === SHELL ? allowsEveryCommand(cwd) : !ASKING_TOOLS.includes(tool)) return false;
  if (!existsSync(userPolicyFile()) || hasPolicyPaths(cwd) || clashesWithOtherHook(cwd)) return false;
  // The user's own rules outrank Onceover's, but an extension's do not. A rule may name a subagent as its tool.
  const names = [tool, input.get("agent_name")?.asString() ?? tool];
  return [...new Set(names)].every((name) => restrictingPolicy(extensionFolders(), name) === undefined);
}

/** By a process of its own, which outlives the hook and the client. A shutdown only shortens its wait. */
function removeLater(ticket: string): void {
  const { spawn } = process.getBuiltinModule("node:child_process");
  const script = `trap : HUP INT TERM; sleep ${TICKET_SECONDS}; rm -f -- "$TICKET"`;
  const env = { PATH: process.env.PATH, TICKET: ticket };
  const { pid } = spawn("/bin/sh", ["-c", script], { cwd: "/", env, detached: true, stdio: "ignore" });
  if (pid === undefined) throw new Error("it could not start /bin/sh");
}

/** `input` is the call's own, as the hook that follows it is told. */
export function removeTicket(tool: string, input: RawJson | undefined): void {
  const ticket = input?.get(tool === SHELL ? SHELL_KEY : OTHERS_KEY)?.asString() ?? "";
  const isOurs = (prefix: string) => ticket.startsWith(prefix) && !ticket.includes("/", prefix.length);
  if ([SERVICE_PREFIX, userPrefix()].some(isOurs)) rmSync(ticket, { force: true });
}

/** The tool makes nothing of this member, and a model may repeat an old one from a resumed chat. */
export function withoutTicket(tool: string, input: RawJson): RawJson {
  return TICKETED_TOOLS.includes(tool) && input.get(OTHERS_KEY) ? input.with({ [OTHERS_KEY]: undefined }) : input;
}
