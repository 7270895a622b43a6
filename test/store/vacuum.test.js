import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { errorsOnly } from "../../dist/sdk/logger.js";
import { LullVacuum } from "../../dist/sdk/store/embedded/vacuum.js";
import { openDatabase } from "../../dist/sdk/store/open-database.js";
import { openGate } from "../sdk/rigs.js";
import { onCleanup } from "../support/cleanup.js";
import { freshDataDir } from "../support/embedded.js";
import { eventually } from "../support/eventually.js";

function megabytesIn(dataDir) {
  const folder = join(dataDir, "database/base");
  const sizes = readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, name)).size);
  return sizes.reduce((sum, size) => sum + size) / 1e6;
}

async function vacuumsOf(database) {
  const text = "select pg_stat_get_vacuum_count('onceover.executions'::regclass)::int as count";
  return (await database.query(text))[0].count;
}

test("the embedded store gives back the space of purged arguments", async () => {
  const dataDir = await freshDataDir();
  const gate = await openGate({ dataDir, retention: "1s" });
  const empty = megabytesIn(dataDir);
  const calls = Array.from({ length: 5 }, () => ({
    server: "mail",
    tool: "send",
    arguments: { text: randomBytes(1e6).toString("hex") },
    context: { principalId: "coder" },
  }));
  for (const call of calls) await gate.approveMcpCall(call);
  expect(megabytesIn(dataDir) - empty).toBeGreaterThan(10);
  for (const call of calls) await gate.governMcpCall(call, () => ({}));
  await eventually(() => expect(megabytesIn(dataDir) - empty).toBeLessThan(2), { timeout: 30_000 });
});

test("it vacuums only in a lull, and once for each", async () => {
  const { database } = await openDatabase({ dataDir: await freshDataDir() }, errorsOnly);
  onCleanup(() => database.close());
  const vacuum = new LullVacuum(database);
  const certify = (hash) =>
    database.query(
      "insert into onceover.certificates (content_hash, tenant_id, kind, body) values ($1, 't', 'k', '')",
      [hash],
    );
  const counts = [];
  for (const hash of ["a", "b", undefined, undefined, "c", undefined]) {
    if (hash) await certify(hash);
    await vacuum.look(false);
    counts.push(await vacuumsOf(database));
  }
  expect(counts).toEqual([0, 0, 1, 1, 1, 2]);
});

test("a long call is no lull", async () => {
  const { database } = await openDatabase({ dataDir: await freshDataDir() }, errorsOnly);
  onCleanup(() => database.close());
  const vacuum = new LullVacuum(database);
  await database.query(`
    insert into onceover.executions (id, tenant_id, principal_id, server, tool, server_identity, digests, call_key,
      intent_key, repeatable, run_by, decision_hash, deadline)
    values (gen_random_uuid(), 't', 'p', 's', 't', 'i', '{}', 'c', 'i', true, 'gateway', 'd', now() + interval '1 hour')`);
  for (let look = 0; look < 3; look++) await vacuum.look(false);
  expect(await vacuumsOf(database)).toBe(0);
  await database.query("update onceover.executions set outcome = 'SUCCEEDED', outcome_hash = 'o', ended_at = now()");
  await vacuum.look(false);
  expect(await vacuumsOf(database)).toBe(1);
});
