/** `verify-evidence` on a bundle that a gateway exported, start-up and audit included, against noble on its signatures alone. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hashes, verify as nobleVerify } from "@noble/ed25519";
import { sha512 } from "@noble/hashes/sha2.js";
import { runBin } from "../../test/support/process.js";
import * as start from "../rig/contenders.js";
import { driveUntil, median } from "../rig/drive.js";
import { askApproveExecute } from "./throughput.js";

hashes.sha512 = sha512;
const SAMPLE = 1500;

function nobleRate(lines, publicKey) {
  const signed = lines.map((line) => JSON.parse(line).certificate);
  const started = performance.now();
  for (const { content_hash, signature } of signed) {
    const bytes = Buffer.from(signature.slice("ed25519-".length), "base64url");
    if (!nobleVerify(bytes, Buffer.from(`onceover-certificate-v1\n${content_hash}`), publicKey, { zip215: false }))
      throw new Error("noble refused a signature");
  }
  return (signed.length * 1000) / (performance.now() - started);
}

export async function verify({ bundleCalls }) {
  const servers = { http: { url: (await start.upstream()).url } };
  const { gateway, approver, on } = await start.onceover(servers, await start.postgres());
  const agent = await on("http");
  await driveUntil(
    (done) => done >= bundleCalls * 0.9,
    32,
    () => agent.caller.call(),
  );
  await driveUntil((done) => done >= bundleCalls * 0.1, 32, askApproveExecute(agent, approver, "http"));
  const [bundle, keys] = [join(gateway.dir, "bundle.jsonl"), join(gateway.dir, "keys.json")];
  const jwks = await approver.api("/keys");
  writeFileSync(keys, JSON.stringify(jwks));
  writeFileSync(bundle, (await approver.post(undefined, "/api/v1/evidence", "GET")).text);
  await gateway.stop();

  const sample = readFileSync(bundle, "utf8").split("\n", SAMPLE);
  const [ours, noble] = [[], []];
  let size;
  for (let round = 0; round < 3; round++) {
    const started = performance.now();
    const { code, stdout, stderr } = await runBin("verify-evidence", [bundle, "--keys", keys, "--json"]);
    if (code !== 0) throw new Error(`verify-evidence ended with ${code}:\n${stdout}${stderr}`);
    size = JSON.parse(stdout).size;
    ours.push((size * 1000) / (performance.now() - started));
    noble.push(nobleRate(sample, Buffer.from(jwks.keys[0].x, "base64url")));
  }
  return { certificates: size, ours: median(ours), noble: median(noble) };
}
