/** make-secrets.js GATEWAY_DIR POSTGRES_DIR: makes the pilot's secrets on its first start, and keeps them on later ones. */
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [gatewayDir, postgresDir] = process.argv.slice(2);
const secret = () => randomBytes(32).toString("base64url");

function keep(file, mode, make) {
  if (!existsSync(file)) {
    writeFileSync(`${file}.draft`, make(), { mode, flush: true });
    renameSync(`${file}.draft`, file);
  }
  return readFileSync(file, "utf8");
}

// PostgreSQL reads this as a user of its own. No other service mounts the volume.
const password = keep(join(postgresDir, "password"), 0o644, secret);
keep(
  join(gatewayDir, "onceover.env"),
  0o600,
  () => `DATABASE_PASSWORD=${password}\nONCEOVER_AGENT_TOKEN=${secret()}\nONCEOVER_APPROVER_TOKEN=${secret()}\n`,
);
