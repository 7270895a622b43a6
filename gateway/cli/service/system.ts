/** This machine's service manager, and taking everything of the service off the machine. */
import { existsSync, rmSync } from "node:fs";
import { ConfigError } from "../../../sdk/errors.ts";
import { SERVICE } from "../shared/installed-service.ts";
import { launchd } from "./launchd.ts";
import { hasServiceUser, type ServiceManager } from "./manager.ts";
import { DRAFT } from "./program.ts";
import { systemd } from "./systemd.ts";

export const FOLDERS = [SERVICE.program, SERVICE.home, SERVICE.settings, SERVICE.tickets];

export function serviceManager(): ServiceManager {
  if (process.platform === "darwin") return launchd;
  if (existsSync("/run/systemd/system")) return systemd;
  throw new ConfigError(
    "a service needs systemd or launchd. Elsewhere, run the gateway in a container or as another user",
  );
}

/** The gateway must have stopped, and its keys and store must exist elsewhere. */
export function removeService(manager: ServiceManager, hookFiles: readonly string[]): void {
  for (const path of [...hookFiles, DRAFT, ...FOLDERS]) rmSync(path, { recursive: true, force: true });
  manager.forget();
  if (hasServiceUser()) manager.removeUser();
}
