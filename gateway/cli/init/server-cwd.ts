/** The folder beside the config for servers that name none. In the config's own they would work among its secrets. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const SERVER_CWD = "server-cwd";

/** If one of `cwds`, as the config writes them, is that folder. Git keeps it, and nothing that a server leaves there. */
export function makeServerCwd(config: string, cwds: readonly unknown[]): void {
  if (!cwds.includes(SERVER_CWD)) return;
  const ignore = join(dirname(config), SERVER_CWD, ".gitignore");
  mkdirSync(dirname(ignore), { recursive: true });
  if (!existsSync(ignore)) writeFileSync(ignore, "*\n!.gitignore\n");
}
