/** The migration itself, on the rows that commit 0c22fe8 stored. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { beforeAll, expect, test } from "vitest";
import { onCleanup, temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { describePostgres, emptyDatabase, query } from "../../support/postgres.js";
import { projectRoot, startBin } from "../../support/process.js";
import { FIXTURE } from "./released-store.js";

const { tables } = JSON.parse(readFileSync(FIXTURE, "utf8"));
const rows = (name) => `insert into onceover.${name}
  select * from json_populate_recordset(null::onceover.${name}, $rows$${JSON.stringify(tables[name])}$rows$)`;
const RELEASED = [
  "create schema onceover; create table onceover.migrations (name text primary key, applied_at timestamptz not null default now())",
  ...tables.migrations.map(({ name }) => readFileSync(join(projectRoot, "migrations", name), "utf8")),
  "alter table onceover.executions disable trigger user",
  ...["migrations", "approvals", "executions"].map(rows),
  "alter table onceover.executions enable trigger user",
].join(";\n");
const KEYS = ["approval_id", "request_id", "once_key", "once_attempt", "idempotency_key", "slot"];
/** They matter only to the commit that starts a call. */
const LIMITS = ["budget_max", "budget_since", "allowance_calls", "allowance_until"];

describePostgres("a migration that is killed part of the way, while another process waits", () => {
  let database, before, first, second;
  const rowsOf = async (table) =>
    (await query(database, `select to_json(t) as row from onceover.${table} t`)).map(({ row }) => row);

  beforeAll(async () => {
    database = await emptyDatabase();
    await query(database, RELEASED);
    before = await rowsOf("executions");
    const config = join(temporaryDir(), "onceover.yaml");
    // A migration that obeyed this timeout would not get past the lock below.
    writeFileSync(config, JSON.stringify({ database: `${database}?statement_timeout=1`, mcpServers: {} }));

    const locker = new pg.Client(database);
    await locker.connect();
    onCleanup(() => locker.end());
    await locker.query("begin; lock table onceover.stops");
    first = startBin("onceover", ["migrate", "--config", config]);
    await eventually(() => first.stderr.includes("024_person_stops.sql"), { timeout: 60_000 });
    second = startBin("onceover", ["migrate", "--config", config]);
    await eventually(() => second.stderr.includes("waiting"), { timeout: 60_000 });
    await first.kill();
    await locker.query("rollback");
    await second.exited;
  });

  test("shows its progress, and the other says that it waits and then does it all", () => {
    expect(first.stderr).toMatch(/^migrating the database: 016_blinding.sql, 1 of \d+$/m);
    expect(second.stderr).toMatch(/^waiting for another process.*\n(.*\n)*migrating the database: 016_blinding/);
    expect(second.stdout).toMatch(/^Applied 016_blinding.sql, .*031_narrow_running_executions.sql/);
  });

  test("keeps every execution as it was, in the table for its state, with its keys", async () => {
    const [after, keys] = [await rowsOf("executions"), await rowsOf("execution_keys")];
    expect(after).toHaveLength(before.length);
    expect(new Set(after.map(({ filed }) => filed))).toEqual(new Set([true, false]));
    for (const old of before) {
      const row = { ...old, idempotency_key: old.idempotency_key && old.idempotency_key + (old.person_key ?? "") };
      const kept = Object.entries(row).filter(([name]) => name !== "slot" && !LIMITS.includes(name));
      const filed = row.outcome !== "DISPATCHED";
      expect(after.find(({ id }) => id === row.id)).toMatchObject({ ...Object.fromEntries(kept), filed });
      const held = keys.find(({ execution_id }) => execution_id === row.id);
      expect(KEYS.map((name) => held?.[name] ?? null)).toEqual(KEYS.map((name) => row[name] ?? null));
    }
  });

  test("leaves a gateway of 0.1.0 no way to start a call, which it does by an insert into executions", async () => {
    await expect(query(database, "insert into onceover.executions (id) values (gen_random_uuid())")).rejects.toThrow(
      'cannot insert into view "executions"',
    );
  });
});
