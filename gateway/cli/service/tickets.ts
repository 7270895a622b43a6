/** The service's tickets for Gemini CLI. Only its gateway can make one, and only for a call that it has allowed. */
import { accessSync, chmodSync, chownSync, constants, mkdirSync } from "node:fs";
import { lstat, readdir, readlink, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { codeOf } from "../../../sdk/errors.ts";
import type { PrepareTicket } from "../../api/hooks.ts";
import { invalidRequest } from "../../api/problem.ts";
import {
  BINDS_PROCESS,
  checkedLink,
  ENDING,
  linkTicket,
  SERVICE_PREFIX,
  TICKET_NAME,
  TICKET_SECONDS,
  ticketOf,
} from "../hook/ticket-links.ts";
import { SERVICE, type Account } from "../shared/installed-service.ts";

/** Milliseconds. */
const EVERY = 2000;

/** Others can follow a link there, but can neither list nor add one. */
export function makeTicketFolder(service: Account): void {
  mkdirSync(SERVICE.tickets, { recursive: true, mode: 0o700 });
  chownSync(SERVICE.tickets, service.uid, service.gid);
  chmodSync(SERVICE.tickets, 0o711);
}

/** An agent's shell can ask as the hook does. What it gets is void in any Gemini CLI that starts later. */
export const prepareTicket: PrepareTicket = ({ id, client, folder, spares }) => {
  accessSync(SERVICE.tickets, constants.W_OK);
  if (!isRunning(client))
    throw invalidRequest(`the service sees no process ${client}: run Gemini CLI in the service's PID namespace`);
  return (isObserved) => {
    const ticket = ticketOf(SERVICE_PREFIX, spares && !isObserved, id);
    linkTicket(ticket, client, resolve("/", folder, TICKET_NAME + id));
    return ticket;
  };
};

function isRunning(pid: number): boolean {
  try {
    return !BINDS_PROCESS || process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** For as long as the service's gateway runs. */
export function expireTickets(onError: (error: unknown) => void): void {
  const unlessGone = (error: unknown) => (codeOf(error) === "ENOENT" ? undefined : onError(error));
  const sweep = async () => {
    for (const name of await readdir(SERVICE.tickets))
      if (name.endsWith(ENDING)) await expire(join(SERVICE.tickets, name)).catch(unlessGone);
  };
  const again = () =>
    void sweep()
      .catch(unlessGone)
      .finally(() => setTimeout(again, EVERY).unref());
  again();
}

/** It goes with its process too, whose id another could be given. */
async function expire(ticket: string): Promise<void> {
  const isOld = Date.now() - (await lstat(ticket)).mtimeMs >= TICKET_SECONDS * 1000;
  if (!isOld && isRunning(Number(/\d+/.exec(await readlink(checkedLink(ticket)))))) return;
  for (const link of [checkedLink(ticket), ticket]) await rm(link, { force: true });
}
