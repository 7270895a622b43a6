import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { CHECK_LIST } from "../../../sdk/checks/checks.ts";
import { startStatements } from "../../../sdk/core/start.ts";
import { errorsOnly } from "../../../sdk/logger.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { bytes } from "../../../sdk/store/packed-rows.ts";
import { openGate } from "../../support/gates.js";
import { onCleanup, temporaryDir } from "../../support/cleanup.js";
import { freshDataDir } from "../../support/embedded.js";
import { describePostgres, freshDatabase, query } from "../../support/postgres.js";
import { startProxy } from "../../support/tcp-proxy.js";

const TABLE = "create table notes (id text primary key, size int check (size >= 0), body bytea)";
const insertNotes = {
  name: "insert_notes",
  text: `
    insert into notes select id, size, ${bytes("body")} from json_to_recordset($1::json) as n(id text, size int, body int[])
    on conflict do nothing returning id`,
};

const notes = (prefix, count) =>
  Array.from({ length: count }, (_, size) => ({ id: `${prefix}${size}`, size, body: Buffer.alloc(size, size) }));

const starts = startStatements(CHECK_LIST);

function newStart() {
  const id = randomUUID();
  const soon = new Date(Date.now() + 3_600_000).toISOString();
  const names = {
    tenant_id: "acme",
    principal_id: "coder",
    server: "mail",
    server_identity: "mcp://mail",
    tool: "send",
  };
  const keys = { id, call_key: id, intent_key: id, content_hash: id, digests: {}, body: Buffer.from("x") };
  return {
    ...names,
    ...keys,
    round: 0,
    certificate_version: 2,
    repeatable: false,
    run_by: "gateway",
    not_after: soon,
    deadline: soon,
  };
}

async function open(location) {
  const { database } = await openDatabase(location, errorsOnly);
  onCleanup(() => database.close());
  await database.query(TABLE);
  return { database, group: { commit: (row) => database.commitInGroup(insertNotes, row) } };
}

for (const [name, describeStore, locate] of [
  ["the embedded store", describe, async () => ({ dataDir: await freshDataDir() })],
  ["PostgreSQL", describePostgres, async () => ({ database: await freshDatabase() })],
]) {
  describeStore(name, () => {
    let database, group;
    beforeAll(async () => void ({ database, group } = await open(await locate())));

    /** `xmin` names the transaction that wrote a row. */
    const stored = (prefix) =>
      database.query("select id, size, body, xmin::text from notes where id like $1 order by size", [`${prefix}%`]);

    test("rows that arrive together share one transaction, and each keeps its own bytes", async () => {
      const rows = notes("shared", 100);
      expect(await Promise.all(rows.map((row) => group.commit(row)))).toEqual(rows.map(() => true));
      const found = await stored("shared");
      expect(found).toEqual(rows.map((row) => ({ ...row, xmin: found[0].xmin })));
    });

    test("a few rows are split only for the embedded store, and all are applied", async () => {
      const rows = notes("few", 30);
      expect(await Promise.all(rows.map((row) => group.commit(row)))).toEqual(rows.map(() => true));
      const found = await stored("few");
      expect(found).toMatchObject(rows);
      expect(new Set(found.map(({ xmin }) => xmin)).size).toBe(name === "PostgreSQL" ? 1 : 3);
    });

    test("a prepared statement is planned once, and text for its values, in any order on one connection", async () => {
      const text = "select current_setting('plan_cache_mode') as mode";
      const modes = [];
      for (const statement of [{ name: "mode", text }, text, { name: "mode", text }])
        modes.push((await database.query(statement))[0].mode);
      modes.push((await database.transaction((run) => run(text)))[0].mode);
      expect(modes).toEqual(["force_generic_plan", "auto", "force_generic_plan", "auto"]);
    });

    test("one bad row spares its neighbours", async () => {
      const rows = notes("mixed", 20);
      rows[7].size = -1;
      const ends = await Promise.allSettled(rows.map((row) => group.commit(row)));
      expect(ends.map(({ value, reason }) => value ?? reason.constructor.name)).toEqual(
        rows.map(({ size }) => size >= 0 || "StatementRefused"),
      );
      expect(await stored("mixed")).toHaveLength(19);
    });

    test("of two rows with one id, only the one that was applied is told so", async () => {
      const [row] = notes("twin", 1);
      expect(await Promise.all([group.commit(row), group.commit({ ...row, size: 9 })])).toEqual([true, false]);
    });

    test("a row of several megabytes arrives whole", async () => {
      const body = Buffer.alloc(5 << 20, "\0\xff'", "latin1");
      await group.commit({ id: "large", size: 1, body });
      expect((await stored("large"))[0].body.equals(body)).toBe(true);
    });
  });
}

describePostgres("over a network", () => {
  test("a group whose commit is in doubt is not sent again", async () => {
    const proxy = await startProxy(await freshDatabase());
    const { group } = await open({ database: proxy.url });
    proxy.cutWhen("down", (chunk) => chunk.includes("doubt"));
    const ends = await Promise.allSettled(notes("doubt", 5).map((row) => group.commit(row)));
    expect(ends.map(({ reason }) => reason?.constructor.name)).toEqual(Array(5).fill("StoreUnavailable"));
  });

  test("calls that are governed at once share commits", async () => {
    const database = await freshDatabase();
    const gate = await openGate({ database, keyDir: temporaryDir(), default: "allow" });
    // An agent each, since one whose rules seemed slow on a busy machine would be made to rest.
    const govern = (n) =>
      gate.governMcpCall({ server: "s", tool: "t", arguments: { n }, context: { principalId: `p${n}` } });
    await govern(-1);
    await Promise.all(Array.from({ length: 100 }, (_, n) => govern(n)));
    const count = `select count(*)::int as calls, count(distinct xmin::text)::int as commits
      from onceover.certificates where kind = 'mcp_execution'`;
    expect(await query(database, count)).toEqual([{ calls: 101, commits: 2 }]);
  });

  test.each([{ idempotency_key: "k" }, { once_key: "o", once_attempt: 1 }, { budget_key: "b", budget_amount: "5" }])(
    "a start with %o keeps that when it shares its commit with plain ones",
    async (taken) => {
      const { database } = await open({ database: await freshDatabase() });
      const rows = [newStart(), { ...newStart(), ...taken }, newStart()];
      expect(await Promise.all(rows.map((row) => database.commitInGroup(starts.plain, row)))).toEqual([
        true,
        true,
        true,
      ]);
      const stored = `select ${Object.keys(taken).join()} from onceover.executions where id = $1`;
      expect(await database.query(stored, [rows[1].id])).toEqual([taken]);
    },
  );

  test.each(["approval_id", "allowance_id"])(
    "a start with an unknown %s is not taken for a plain one",
    async (column) => {
      const { database } = await open({ database: await freshDatabase() });
      const rows = [newStart(), { ...newStart(), [column]: randomUUID() }];
      expect(
        await Promise.all(rows.map((row) => database.commitInGroup(starts.plain, row).catch(() => false))),
      ).toEqual([true, false]);
      expect(await database.query("select id from onceover.executions")).toEqual([{ id: rows[0].id }]);
    },
  );
});
