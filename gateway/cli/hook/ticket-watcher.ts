/** No hook follows a call that Gemini CLI refuses. So each ticket has a process that ends it, and outlives the hook. */
import { dirname, join } from "node:path";
import type { ToolEvent } from "./clients.ts";
import { TICKET_NAME, TICKET_SECONDS } from "./ticket-links.ts";

const LOOKS_A_SECOND = 5;

/**
 * It starts to look once the hook has ended. Gemini CLI saves a call in its chat when the call is over. The last line clears
 * up after watchers that were killed.
 */
const SCRIPT = `
trap 'looks=0' HUP INT TERM
looks=${TICKET_SECONDS * LOOKS_A_SECOND}
read -r _
while [ -L "$LINK" ] && [ $((looks -= 1)) -gt 0 ] && kill -0 "\${CLIENT:-$$}" && ! grep -Fqrs -e "$MARK" -- "$@"
do sleep ${1 / LOOKS_A_SECOND}; done
rm -f -- "$LINK" "$ENTERED" "$CHECKED"
find . -maxdepth 1 -type l -name '${TICKET_NAME}*' -mmin +60 -delete`;

interface Watched {
  /** The hook's own link, without which the ticket is void. The watcher runs in its folder. */
  readonly LINK: string;
  readonly ENTERED: string;
  readonly CHECKED: string;
  /** Enough of the ticket's id to find it, but not to use it: anybody can read a command's arguments. */
  readonly MARK: string;
  /** Gemini CLI's process id, or empty where that is not known. */
  readonly CLIENT: string;
}

/** Gives the watcher's process id. */
export function watchTicket({ raw, session }: ToolEvent, watched: Watched): number {
  const { spawn } = process.getBuiltinModule("node:child_process");
  const chat = raw.get("transcript_path")?.asString() ?? "";
  const chats = chat && session ? [chat, join(dirname(chat), session)] : ["/dev/null"];
  const { pid } = spawn("/bin/sh", ["-c", SCRIPT, "onceover-ticket", ...chats], {
    cwd: dirname(watched.LINK),
    env: { PATH: process.env.PATH, ...watched },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  if (pid === undefined) throw new Error("it could not start /bin/sh");
  return pid;
}
