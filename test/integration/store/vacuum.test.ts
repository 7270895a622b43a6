import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { errorsOnly } from "../../../sdk/logger.ts";
import { IdleVacuum } from "../../../sdk/store/embedded/vacuum.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { openGate } from "../../support/gates.js";
import { onCleanup } from "../../support/cleanup.js";
import { freshDataDir, storeSize } from "../../support/embedded.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { startRecorder } from "../../support/servers/recorder.js";

async function vacuumsOf(database) {
  const text = "select pg_stat_get_vacuum_count('onceover.running_executions'::regclass)::int as count";
  return (await database.query(text))[0].count;
}

test("the embedded store gives back the space of purged arguments", async () => {
  const dataDir = await freshDataDir();
  const gate = await openGate({ dataDir, retention: "1s" });
  const empty = storeSize(dataDir).tables;
  const calls = Array.from({ length: 5 }, () => ({
    server: "mail",
    tool: "send",
    arguments: { text: randomBytes(1e6).toString("hex") },
    context: { principalId: "coder" },
  }));
  for (const call of calls) await gate.approveMcpCall(call);
  expect(storeSize(dataDir).tables - empty).toBeGreaterThan(10);
  for (const call of calls) await gate.governMcpCall(call, () => ({}));
  await eventually(() => expect(storeSize(dataDir).tables - empty).toBeLessThan(2), { timeout: 30_000 });
});

test("with no lull, its tables and its WAL stop growing with the results that pass through", async () => {
  const mail = await startRecorder();
  const config = { mcpServers: { mail: mail.config }, default: "allow", retention: "1s" };
  const gateway = await startGateway(config, { store: "embedded" });
  const result = JSON.stringify({ content: [{ type: "text", text: randomBytes(500_000).toString("hex") }] });
  const largest = () => Math.max(...Object.values(storeSize(gateway.config.dataDir)));
  // Where they level off depends on the machine's speed. If nothing were reused, each would have a megabyte for each call.
  let calls = 0;
  while (calls < 600 && largest() > calls * 0.6) {
    expect((await gateway.call("mail__raw", { result, n: calls++ })).decision.status).toBe("EXECUTED");
  }
  expect(calls).toBeLessThan(600);
}, 300_000);

test("it vacuums whole tables only in a lull, and once for each", async () => {
  const { database } = await openDatabase({ dataDir: await freshDataDir() }, errorsOnly);
  onCleanup(() => database.close());
  const vacuum = new IdleVacuum(database);
  const certify = (hash) =>
    database.query(
      "insert into onceover.certificates (content_hash, tenant_id, kind, body) values ($1, 't', 'k', '')",
      [hash],
    );
  const counts = [];
  for (const hash of ["a", "b", undefined, undefined, "c", undefined]) {
    if (hash) await certify(hash);
    await vacuum.runIfIdle(false);
    counts.push(await vacuumsOf(database));
  }
  expect(counts).toEqual([0, 0, 1, 1, 1, 2]);
});

test("a long call is no lull", async () => {
  const { database } = await openDatabase({ dataDir: await freshDataDir() }, errorsOnly);
  onCleanup(() => database.close());
  const vacuum = new IdleVacuum(database);
  await database.query(`
    insert into onceover.running_executions (id, tenant_id, start.principal_id, start.server, start.tool, start.server_identity,
      start.digests, start.call_key, start.intent_key, start.repeatable, start.run_by, start.decision_hash,
      start.certificate_version, deadline)
    values (gen_random_uuid(), 't', 'p', 's', 't', 'i', '{}', 'c', 'i', true, 'gateway', 'd', 2, now() + interval '1 hour')`);
  for (let look = 0; look < 3; look++) await vacuum.runIfIdle(false);
  expect(await vacuumsOf(database)).toBe(0);
  await database.query(
    "update onceover.running_executions set outcome = 'SUCCEEDED', outcome_hash = 'o', ended_at = now()",
  );
  await vacuum.runIfIdle(false);
  expect(await vacuumsOf(database)).toBe(1);
});
