/** What a ticket of gemini-tickets.ts is on the disk. The hook makes these links, or under the service only the gateway can. */
import { symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { SERVICE } from "../shared/installed-service.ts";

/** Gemini CLI refuses a name that starts so, which keeps a removed ticket void in a workspace that holds its folder. */
export const TICKET_NAME = ".env.ticket-";
/** Only these places count, since a cloned repository can have links too. */
export const SERVICE_PREFIX = join(SERVICE.tickets, TICKET_NAME);
export const userPrefix = (): string => join(homedir(), ".cache/onceover/tickets", TICKET_NAME);
/** Follows the prefix, if Gemini CLI is to spare its question. Then comes the ticket's id. */
export const ALLOWED = "allowed-";
/** Gemini CLI decodes a path when it checks it, but not when it enters it. So one ticket names two links. */
export const ENDING = "%2D";

/** Only Linux has a path that leads somewhere for one process alone. */
export const BINDS_PROCESS = process.platform === "linux";
/** The longest life of a ticket. Its command may wait while others are held, or while Gemini CLI asks. */
export const TICKET_SECONDS = BINDS_PROCESS ? 900 : 120;

export const ticketOf = (prefix: string, spares: boolean, id: string): string =>
  prefix + (spares ? ALLOWED : "") + id + ENDING;

/** The link that Gemini CLI's policy follows. */
export const checkedLink = (ticket: string): string => ticket.slice(0, -ENDING.length) + decodeURIComponent(ENDING);

/** The policy finds `checked` only in the process `client`. A command is another process, and finds `entered`. */
export function linkTicket(ticket: string, client: number, entered: string, checked = entered): void {
  symlinkSync(entered, ticket);
  symlinkSync(BINDS_PROCESS ? `/proc/self/task/${client}/root${checked}` : checked, checkedLink(ticket));
}
