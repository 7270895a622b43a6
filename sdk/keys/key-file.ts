import { generateKeyPairSync, randomBytes, randomUUID } from "node:crypto";
import { closeSync, fsyncSync, linkSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { codeOf, ConfigError, messageOf } from "../errors.ts";

const keyFileSchema = z.object({
  version: z.literal(1),
  /** Names this deployment in its database and its checkpoints. */
  deployment: z.uuid(),
  /** Keys for encryption and for keyed hashes are derived from these 32 bytes. */
  secret: z.base64url().length(43),
  /** Ed25519 key pairs, as in a JWK, oldest first. The last one signs. */
  signing: z.array(z.object({ x: z.base64url().length(43), d: z.base64url().length(43) })).min(1),
});

export type KeyFile = z.infer<typeof keyFileSchema>;

export function keyFilePath(keyDir: string): string {
  return join(keyDir, "keys.json");
}

export function readKeyFile(keyDir: string): KeyFile | undefined {
  const path = keyFilePath(keyDir);
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw new ConfigError(`cannot read ${path}: ${messageOf(error)}`, "invalid_keys");
  }
  try {
    return keyFileSchema.parse(JSON.parse(text));
  } catch {
    // A parser's own message could quote a key.
    throw new ConfigError(`${path} is damaged, or from a newer Onceover. Restore it from a backup.`, "invalid_keys");
  }
}

/** Makes the file whole and then links it into place, so that of replicas starting together one wins and all agree. */
export function createKeyFile(keyDir: string): KeyFile {
  const { x = "", d = "" } = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  const secret = randomBytes(32).toString("base64url");
  const file: KeyFile = { version: 1, deployment: randomUUID(), secret, signing: [{ x, d }] };
  const draft = join(keyDir, `.${file.deployment}.draft`);
  try {
    mkdirSync(keyDir, { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${JSON.stringify(file, null, 2)}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, keyFilePath(keyDir));
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    } finally {
      rmSync(draft);
    }
    syncFolder(keyDir);
  } catch (error) {
    throw new ConfigError(`cannot create keys in ${keyDir}: ${messageOf(error)}`, "invalid_keys");
  }
  return readKeyFile(keyDir) ?? file;
}

function syncFolder(folder: string): void {
  if (process.platform === "win32") return;
  const descriptor = openSync(folder, "r");
  fsyncSync(descriptor);
  closeSync(descriptor);
}
