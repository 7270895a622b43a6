/**
 * Gemini CLI takes no "allow" from a hook, and its policies cannot tell whether one ran. They can ask whether a path leads
 * into the workspace. So the hook adds a ticket to a call: the path of a new link to the call's folder, which it removes
 * when the call ends. Gemini CLI saves each input in its chat, so nothing that stays true could serve as this proof.
 */
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { attempt } from "../../../sdk/errors.ts";
import type { RawJson } from "../../../sdk/json/raw-json.ts";
import { SERVICE } from "../shared/installed-service.ts";
import {
  ADMIN_POLICY,
  allowsEveryCommand,
  extensionFolders,
  hasInteractiveShell,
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

/** The member to add to the call's input, or undefined where no policy looks for one. An observed call is not allowed. */
export function issueTicket({ tool, input, cwd }: Call, isAllowed: boolean): Record<string, string> | undefined {
  const isShell = tool === SHELL;
  // On a terminal the command's PWD would be the ticket, and `cd ..` would lead astray.
  if (isShell ? hasInteractiveShell(cwd) : !TICKETED_TOOLS.includes(tool)) return undefined;
  const spares =
    isAllowed &&
    (isShell ? !allowsEveryCommand(cwd) : ASKING_TOOLS.includes(tool)) &&
    existsSync(userPolicyFile()) &&
    // The user's own rules outrank that policy, but an extension's do not.
    restrictingPolicy(extensionFolders(), tool) === undefined;
  const isRequired = existsSync(ADMIN_POLICY);
  if (!spares && !isRequired) return undefined;

  const ticket =
    (isRequired ? SERVICE_PREFIX : userPrefix()) + (spares ? ALLOWED : "") + randomBytes(16).toString("hex");
  // A Gemini CLI that has no hook must not be able to list it.
  attempt(() => mkdirSync(dirname(ticket), 0o300));
  removeLater(ticket);
  symlinkSync(resolve(cwd, (isShell && input.get(SHELL_KEY)?.asString()) || "."), ticket);
  return { [isShell ? SHELL_KEY : OTHERS_KEY]: ticket };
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
