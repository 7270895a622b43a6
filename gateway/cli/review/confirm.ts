import type { RemoteOptions } from "../remote.ts";
import { print } from "../terminal.ts";
import { Keyboard } from "./keyboard.ts";

/** Shows a call, and on a terminal asks. With `--yes` or no terminal, the command itself is the answer. */
export async function confirm(
  call: string,
  question: string,
  { json, yes }: RemoteOptions & { readonly yes?: boolean },
): Promise<boolean> {
  if (yes || !process.stdin.isTTY) {
    if (!json) print(call);
    return true;
  }
  const screen = process.stdout.isTTY && !json ? process.stdout : process.stderr;
  const keyboard = new Keyboard();
  screen.write(`${call}\n`);
  const key = await keyboard
    .choose(["y", "n", "\r"], () => screen.write(`${question} [y/N] `))
    .finally(() => keyboard.close());
  screen.write("\n");
  return key === "y";
}
