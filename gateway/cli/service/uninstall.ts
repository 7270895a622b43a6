/** `service uninstall`. Nothing of the service is deleted until its owner has the config, the keys and the store again. */
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ConfigError, messageOf, OnceoverError } from "../../../sdk/errors.ts";
import { readEnvFile } from "../../config/env-file.ts";
import type { Settings } from "../../config/settings.ts";
import { envText } from "../init/config-text.ts";
import { makeServerCwd } from "../init/server-cwd.ts";
import { ignoreOwnFiles } from "../init/gitignore.ts";
import { installedService, SERVICE, type Account } from "../shared/installed-service.ts";
import type { ConfigOptions } from "../shared/options.ts";
import { SEALED_TOKEN } from "../shared/sealed-token.ts";
import { printable, printAnswer } from "../shared/terminal.ts";
import { actingAs, becomePlainRoot, copyPrivate } from "./files.ts";
import { serviceAccount } from "./manager.ts";
import { editable, envFileBeside, loadForService, storedFolders, textOf, writtenCwds } from "./moved-config.ts";
import { removeService, serviceManager } from "./system.ts";

export function uninstall(options: Partial<ConfigOptions>): void {
  becomePlainRoot("uninstall");
  const installed = installedService();
  if (!installed) throw new ConfigError("no service is installed");
  const manager = serviceManager();
  const settings = loadForService(SERVICE.config);
  const config = resolve(options.config ?? installed.from);
  const dataDir = join(dirname(config), ".onceover");
  const targets = [config, ...storedFolders(settings).map((name) => join(dataDir, name))];
  const taken = targets.find((path) => existsSync(path));
  if (taken) throw new ConfigError(`${taken} already exists: give --config a path in another folder`, "already_exists");

  manager.stop();
  try {
    giveBack(settings, config, dataDir, installed.owner);
  } catch (error) {
    // Two copies of one store could each spend the same approval.
    actingAs(installed.owner, () => targets.forEach((path) => rmSync(path, { recursive: true, force: true })));
    manager.start(settings);
    throw new OnceoverError("not_uninstalled", `${messageOf(error)}\nThe service is still installed`);
  }
  removeService(manager, Object.values(installed.hooks));
  const text = `The service is removed. Its config, keys and store are with ${config}, where an agent can reach them.`;
  printAnswer(options, { config }, printable(text));
}

function giveBack(settings: Settings, config: string, dataDir: string, owner: Account): void {
  const account = serviceAccount();
  actingAs(owner, () => mkdirSync(dataDir, { recursive: true, mode: 0o700 }));
  for (const name of storedFolders(settings)) {
    const path = name === "keys" ? settings.keyDir : join(settings.dataDir, name);
    if (existsSync(path)) copyPrivate({ path, account }, { path: join(dataDir, name), account: owner });
  }
  const document = editable(SERVICE.config);
  for (const key of ["dataDir", "keyDir"]) document.delete(key);
  const variables = readEnvFile(SERVICE.envFile);
  if (existsSync(SERVICE.sealedToken)) variables.set(SEALED_TOKEN, readFileSync(SERVICE.sealedToken, "utf8").trim());
  const envFile = envFileBeside(config);
  actingAs(owner, () => {
    const kept = existsSync(envFile) ? readEnvFile(envFile) : [];
    writeFileSync(envFile, envText(new Map([...kept, ...variables]), []), { mode: 0o600, flush: true });
    writeFileSync(config, textOf(document), { flag: "wx", flush: true });
    makeServerCwd(config, writtenCwds(settings));
    ignoreOwnFiles(dirname(config));
  });
}
