/** An execution moves from `running_executions` to `past_executions`. Neither a reader nor a rival may be able to tell. */
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { CHECK_LIST } from "../../../sdk/checks/checks.ts";
import { outcomeStatement } from "../../../sdk/core/finish.ts";
import { startStatements } from "../../../sdk/core/start.ts";
import { errorsOnly } from "../../../sdk/logger.ts";
import { readHistory } from "../../../sdk/queries/history.ts";
import { listExecutions } from "../../../sdk/queries/lists.ts";
import { markDelivered, markUndelivered } from "../../../sdk/store/delivery.ts";
import { fileInBatches, fileNow } from "../../../sdk/store/filing.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { readExecution } from "../../../sdk/store/read-executions.ts";
import { onCleanup } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { describePostgres, freshDatabase } from "../../support/postgres.js";

const starts = startStatements(CHECK_LIST);
const soon = new Date(Date.now() + 3_600_000).toISOString();
const body = Buffer.from("{}");
const CALL = { tenant_id: "acme", principal_id: "coder", server: "mail", server_identity: "mcp://mail", tool: "send" };
const TERMS = {
  round: 0,
  certificate_version: 2,
  repeatable: false,
  run_by: "gateway",
  not_after: soon,
  deadline: soon,
};

describePostgres("on PostgreSQL", () => {
  let database, fileSome;

  beforeAll(async () => {
    ({ database } = await openDatabase({ database: await freshDatabase() }, errorsOnly));
    onCleanup(() => database.close());
    fileSome = fileInBatches(database);
  });

  /** Gives the id, or undefined if the commit refused it. */
  async function start(more = {}, statement = starts.plain) {
    const id = randomUUID();
    const row = { ...CALL, ...TERMS, id, call_key: id, intent_key: id, content_hash: id, digests: {}, body, ...more };
    return (await database.commitInGroup(statement, row)) ? id : undefined;
  }
  const end = (id, outcome = "SUCCEEDED", more = {}) =>
    database.commitInGroup(outcomeStatement, { id, outcome, content_hash: randomUUID(), body, ...more });
  const placesOf = (id) => database.query("select filed from onceover.executions where id = $1", [id]);
  const WAITING = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
  const untilWaiting = (count) => eventually(async () => (await database.query(WAITING)).length >= count);
  const openRequest = (id) =>
    database.query(
      `insert into onceover.approvals (id, tenant_id, principal_id, server, server_identity, tool, digests, call_key,
        intent_key, rule, quorum, expires_at) values ($1, 'acme', 'coder', 'mail', 'i', 'send', '{}', $2, $2, 'r', 1, $3)`,
      [id, id, soon],
    );

  test("a start that could not be filed is refused", async () => {
    await expect(start({ server_identity: null })).rejects.toThrow("starts_are_whole");
  });

  test("every read gives the same before and after filing", async () => {
    const tenant = randomUUID();
    const [running, ended] = [await start({ tenant_id: tenant }), await start({ tenant_id: tenant, rule: "r" })];
    await end(ended, "SUCCEEDED", { result: body, labels: { order: "7" } });
    const filters = [{}, { words: ["send"] }, { agent: "coder", status: "SUCCEEDED" }, { labels: ["order=7"] }];
    const readAll = async () => ({
      one: await readExecution(database, ended),
      list: await listExecutions(database, { tenant }, {}, { limit: 9 }),
      found: await Promise.all(
        filters.map((each) => readHistory(database, tenant, { words: [], ...each }, { limit: 9 })),
      ),
    });
    const before = await readAll();
    expect(before.found.map(({ rows }) => rows.length)).toEqual([2, 2, 1, 1]);
    expect(await placesOf(ended)).toEqual([{ filed: false }]);
    await fileSome();
    expect([await placesOf(running), await placesOf(ended)]).toEqual([[{ filed: false }], [{ filed: true }]]);
    expect(await readAll()).toEqual(before);
  });

  test.each([{ idempotency_key: "k" }, { once_key: "o", once_attempt: 1 }])(
    "%o is taken while its call runs, has ended and is filed",
    async (key) => {
      const id = await start(key);
      for (const step of [() => {}, () => end(id), fileSome]) {
        await step();
        expect(await start(key)).toBeUndefined();
      }
      expect(await placesOf(id)).toEqual([{ filed: true }]);
    },
  );

  test.each(["approval_id", "request_id"])("an %s that is made open again runs no second call", async (column) => {
    const id = randomUUID();
    await openRequest(id);
    const consume = () => start({ [column]: id, call_key: id, repeatable: true }, starts.consuming);
    const first = await consume();
    for (const step of [() => {}, () => end(first), fileSome]) {
      await step();
      await database.query("update onceover.approvals set status = 'pending' where id = $1", [id]);
      expect(await consume()).toBeUndefined();
    }
    expect(await placesOf(first)).toEqual([{ filed: true }]);
  });

  test.each([
    ["SUCCEEDED", false, { filed: false, slot: "free", key: "taken" }],
    ["FAILED", true, { filed: true, slot: "taken", key: "taken" }],
    ["OUTCOME_UNKNOWN", false, { filed: true, slot: "taken", key: "taken" }],
    ["NOT_DISPATCHED", false, { filed: true, slot: "free", key: "free" }],
    ["REFUSED", false, { filed: true, slot: "free", key: "free" }],
  ])("after %s, undelivered: %s, it is %o", async (outcome, undelivered, expected) => {
    const [slot, key] = [{ call_key: randomUUID() }, { idempotency_key: randomUUID() }];
    const id = await start({ ...slot, ...key });
    expect([await end(id, outcome, { undelivered }), await end(id, outcome)]).toEqual([true, false]);
    const stateOf = async (wanted) => ((await start(wanted)) ? "free" : "taken");
    expect({ ...(await placesOf(id))[0], slot: await stateOf(slot), key: await stateOf(key) }).toEqual(expected);
  });

  test("a result that turns out to be undelivered takes its slot back, even while it is being filed", async () => {
    const slot = { call_key: randomUUID() };
    const id = await start(slot);
    await end(id);
    const { marking } = await database.transaction(async (query) => {
      await fileNow(query, [id]);
      const marking = markUndelivered(database, id);
      await untilWaiting(1);
      return { marking };
    });
    await marking;
    expect(await start(slot)).toBeUndefined();
    await markDelivered(database, id);
    expect(await database.query("select from onceover.execution_keys where execution_id = $1", [id])).toEqual([]);
    expect(await start(slot)).toBeDefined();
  });

  test("a retry that comes while an undelivered result is being filed does not start", async () => {
    const slot = { call_key: randomUUID() };
    const id = await start(slot);
    await end(id);
    const { marking, retry } = await database.transaction(async (query) => {
      // Filing has to wait for this row with its id to be rolled back.
      await query("savepoint before");
      await query(
        `insert into onceover.past_executions select copy.* from onceover.executions e,
          json_populate_record(null::onceover.past_executions, to_json(e)) copy where e.id = $1`,
        [id],
      );
      const marking = markUndelivered(database, id);
      await untilWaiting(1);
      const retry = start(slot);
      await Promise.race([retry, untilWaiting(2)]);
      await query("rollback to before");
      return { marking, retry };
    });
    await marking;
    expect(await retry).toBeUndefined();
  });

  test("a slot that was left with no result owed is freed, but not that of an unknown outcome", async () => {
    for (const [outcome, isFreed] of [
      ["SUCCEEDED", true],
      ["OUTCOME_UNKNOWN", false],
    ]) {
      const slot = { call_key: randomUUID() };
      const id = await start(slot);
      await end(id, outcome, { undelivered: true });
      await database.query("update onceover.past_executions set undelivered_until = null where id = $1", [id]);
      await markDelivered(database, id);
      expect((await start(slot)) !== undefined).toBe(isFreed);
    }
  });

  test("a late answer does not hold its budget while it waits for its renewal, which a start may have", async () => {
    const renewal = randomUUID();
    const id = await start({ call_key: renewal, budget_key: renewal, budget_amount: "1" });
    await end(id, "OUTCOME_UNKNOWN");
    await openRequest(renewal);
    const change = (columns) => database.query(`update onceover.past_executions set ${columns} where id = $1`, [id]);
    await change(`resolution = 'not_executed', renewed_as = '${renewal}'`);
    const { late, budget } = await database.transaction(async (query) => {
      await query("select from onceover.approvals where id = $1 for update", [renewal]);
      const late = change("late_outcome = 'SUCCEEDED'");
      await untilWaiting(1);
      return {
        late,
        budget: await query("select pg_try_advisory_xact_lock(hashtextextended($1, 0)) as free", [renewal]),
      };
    });
    await late;
    expect(budget).toEqual([{ free: true }]);
  });

  test("large results are filed a few at a time, and whole", async () => {
    await fileSome();
    const result = Buffer.alloc(5 << 20, "x");
    const ids = await Promise.all([start(), start(), start()]);
    for (const id of ids) await end(id, "SUCCEEDED", { result });
    expect([await fileSome(), await fileSome()]).toEqual([true, false]);
    for (const id of ids) expect((await readExecution(database, id)).result.equals(result)).toBe(true);
  });
});
