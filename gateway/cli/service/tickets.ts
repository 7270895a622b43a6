/** The service's folder for Gemini CLI's tickets. An agent's shell can put a link there as the hook does, so none may last. */
import { randomUUID } from "node:crypto";
import { chmodSync, chownSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { lstat, opendir, rename, unlink } from "node:fs/promises";
import { join } from "node:path";
import { attempt, codeOf } from "../../../sdk/errors.ts";
import { TICKET_SECONDS } from "../hook/gemini-tickets.ts";
import { SERVICE, type Account } from "../shared/installed-service.ts";
import { actingAs } from "./files.ts";

/** Milliseconds. */
const EVERY = 5000;
const EXPIRED = "expired-";

/** The owner's group can add to it, but can neither list it nor keep the service from emptying it. */
export function makeTicketFolder(service: Account, owner: Account): void {
  mkdirSync(SERVICE.tickets, { recursive: true, mode: 0o700 });
  chownSync(SERVICE.tickets, service.uid, owner.gid);
  chmodSync(SERVICE.tickets, 0o1730);
}

/** Root does not itself go into a folder that an agent can change meanwhile. */
export function removeTicketFolder(owner: Account): void {
  attempt(() => chownSync(SERVICE.tickets, owner.uid, owner.gid));
  for (const name of attempt(() => readdirSync(SERVICE.tickets)) ?? [])
    attempt(() => actingAs(owner, () => rmSync(join(SERVICE.tickets, name), { recursive: true })));
  attempt(() => rmdirSync(SERVICE.tickets));
}

/** For as long as the service's gateway runs. */
export function expireTickets(onError: (error: unknown) => void): void {
  const unlessGone = (error: unknown) => (codeOf(error) === "ENOENT" ? undefined : onError(error));
  const sweep = async () => {
    for await (const { name } of await opendir(SERVICE.tickets))
      if (!name.startsWith(EXPIRED)) await expire(join(SERVICE.tickets, name)).catch(unlessGone);
  };
  const again = () =>
    void sweep()
      .catch(unlessGone)
      .finally(() => setTimeout(again, EVERY).unref());
  again();
}

async function expire(ticket: string): Promise<void> {
  const stats = await lstat(ticket);
  // Its maker can set its other times.
  if (Date.now() - stats.ctimeMs < TICKET_SECONDS * 1000) return;
  // A folder passes for a ticket in a workspace that has it as a root. Only its maker could empty it.
  await (stats.isDirectory() ? rename(ticket, join(SERVICE.tickets, EXPIRED + randomUUID())) : unlink(ticket));
}
