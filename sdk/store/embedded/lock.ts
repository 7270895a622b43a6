import { closeSync, ftruncateSync, mkdirSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { ConfigError, messageOf } from "../../errors.ts";

/**
 * PGlite lets two processes open one folder, and then loses rows. The system holds this lock, and drops it however
 * the process ends. The process id in the file is only for the message. Returns the function that unlocks.
 */
export async function lockDataDir(dataDir: string): Promise<() => void> {
  const { tryLock } = await import("fs-native-extensions");
  const file = join(dataDir, "lock");
  let descriptor: number;
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    descriptor = openSync(file, "a+", 0o600);
  } catch (error) {
    throw new ConfigError(`dataDir must be a folder that this user can write to: ${messageOf(error)}`);
  }
  // A byte far past the text, which Windows would otherwise keep others from reading.
  if (!tryLock(descriptor, 1024, 1)) {
    closeSync(descriptor);
    throw new ConfigError(
      `${dataDir} is in use by process ${readFileSync(file, "utf8").trim() || "unknown"}. ` +
        "The embedded store serves one process at a time: stop that one, or set `database` to share a PostgreSQL.",
      "data_dir_locked",
    );
  }
  ftruncateSync(descriptor);
  writeSync(descriptor, `${process.pid}\n`);
  return () => closeSync(descriptor);
}
