/** What the script that makes the old database and the test that opens it must agree on. */
import { createHash, createPrivateKey } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const FIXTURE = new URL("migration-010.json", import.meta.url);

export const settings = {
  retention: "3650d",
  rules: [{ name: "refunds", action: "approve", quorum: 2, ttl: "3650d", once: { key: "args.payment", for: "3650d" } }],
};

export const callOf = (payment) => ({
  server: "billing",
  tool: "refund",
  arguments: { payment },
  context: { principalId: "coder" },
});

/** The keys come from words, so that no private key is kept in the repository. */
export function writeKeys(keyDir) {
  const from = (word) => createHash("sha256").update(word).digest();
  const key = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), from("signing")]);
  const { x, d } = createPrivateKey({ key, format: "der", type: "pkcs8" }).export({ format: "jwk" });
  const secret = from("secret").toString("base64url");
  const file = { version: 1, deployment: "00000000-0000-4000-8000-000000000010", secret, signing: [{ x, d }] };
  mkdirSync(join(keyDir, "checkpoints"), { recursive: true });
  writeFileSync(join(keyDir, "keys.json"), JSON.stringify(file), { mode: 0o600 });
}
