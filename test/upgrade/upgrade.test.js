import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Onceover } from "onceover";
import { beforeAll, expect, test } from "vitest";
import { audit } from "../allowances/scene.js";
import { read } from "../gateway/scene.js";
import { temporaryDir } from "../support/cleanup.js";
import { startGateway } from "../support/gateway.js";
import { describePostgres, freshDatabase, query } from "../support/postgres.js";
import { projectRoot } from "../support/process.js";
import { callOf, FIXTURE, settings, writeKeys } from "./scene.js";

const { ids, checkpoints, tables } = JSON.parse(readFileSync(FIXTURE, "utf8"));

/** The database and the keys as the old build left them. */
async function oldStore() {
  const [database, keyDir] = [await freshDatabase(), temporaryDir()];
  writeKeys(keyDir);
  for (const [name, text] of Object.entries(checkpoints)) writeFileSync(join(keyDir, "checkpoints", name), text);
  const migrations = tables.migrations.map(({ name }) => readFileSync(join(projectRoot, "migrations", name), "utf8"));
  const rows = Object.entries(tables).map(
    ([name, held]) => `
      alter table onceover.${name} disable trigger user;
      insert into onceover.${name} overriding system value
        select * from json_populate_recordset(null::onceover.${name}, $rows$${JSON.stringify(held)}$rows$);
      alter table onceover.${name} enable trigger user`,
  );
  const statements = [
    "create schema onceover; create table onceover.migrations (name text primary key, applied_at timestamptz not null default now())",
    ...migrations,
    ...rows,
    "select setval(pg_get_serial_sequence('onceover.certificates', 'seq'), max(seq)) from onceover.certificates",
  ];
  await query(database, statements.join(";\n"));
  return { database, keyDir };
}

describePostgres("a database that was left at migration 010", () => {
  let gateway, gate;
  const approval = (state) => read(gateway, `/approvals/${ids[state]}`);
  const govern = (state) => gate.governMcpCall({ ...callOf(state), context: { approvalId: ids[state] } });

  beforeAll(async () => {
    gateway = await startGateway({ ...(await oldStore()), ...settings, mcpServers: { billing: { type: "external" } } });
    gate = await Onceover.connect({ url: gateway.url, token: gateway.token("coder") });
  });

  test("a pending request keeps its arguments and its first vote", async () => {
    expect(await approval("pending")).toMatchObject({
      status: "pending",
      arguments_json: '{"payment":"pending"}',
      votes: [{ approver: "dana" }],
    });
    await gateway.approve(ids.pending, "eli");
    expect((await govern("pending")).allowed).toBe(true);
  });

  test("a grant is spent once", async () => {
    expect((await govern("granted")).allowed).toBe(true);
    expect((await govern("granted")).reasonCodes).toContain("approval_consumed");
  });

  test("a spent approval stays spent, and its business key used", async () => {
    expect((await govern("spent")).reasonCodes).toEqual(["approval_consumed"]);
    const { approvalId } = await gate.approveMcpCall({ ...callOf("spent"), arguments: { payment: "spent", why: 2 } });
    const { execution_id } = await approval("spent");
    expect(await read(gateway, `/approvals/${approvalId}`)).toMatchObject({ earlier_execution_id: execution_id });
  });

  test("an unknown outcome blocks its call, and can be approved again", async () => {
    expect((await gate.governMcpCall(callOf("unknown"))).reasonCodes).toEqual(["outcome_unresolved"]);
    const { execution_id: id, digests } = await approval("unknown");
    const { body } = await gateway
      .api("dana")
      .post(`/executions/${id}/approve-again`, { intent_digest: digests.intent });
    await gateway.approve(body.approval.id, "eli");
    expect(await gate.governMcpCall(callOf("unknown"))).toMatchObject({ allowed: true, approvalId: body.approval.id });
  });

  test("the old log goes on as one valid log", async () => {
    const { valid, approved, text } = await audit(gateway);
    expect([valid, approved]).toEqual([true, 5]);
    for (const { content_hash } of tables.certificates) expect(text).toContain(content_hash);
  });
});
