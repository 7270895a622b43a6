/** The running sum of a budget, held to a plain sum over its calls. */
import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { commitOutcome } from "../../../sdk/core/finish.ts";
import { fileInBatches } from "../../../sdk/store/filing.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { onCleanup } from "../../support/cleanup.js";
import { describePostgres, freshDatabase } from "../../support/postgres.js";

const ago = (minutes) => `now() - ${minutes} * interval '1 minute'`;
const insert = (columns, values, source = "") => `
  insert into onceover.running_executions (id, tenant_id, start.principal_id, start.server, start.server_identity, start.tool,
    start.digests, start.call_key, start.intent_key, start.repeatable, start.run_by, start.decision_hash, deadline, ${columns})
  select gen_random_uuid(), 't', 'a', 's', 's', 't', '{}', 'c', 'i', false, 'gateway', 'h', now(), ${values} ${source} returning id`;
const spend = (amount, age, window, count = 1) =>
  insert(
    "start.certificate_version, start.budget_key, start.budget_amount, dispatched_at, start.budget_since",
    `2, $1, ${amount}, ${ago(age)}, ${ago(window)}`,
    `from generate_series(1, ${count})`,
  );

const end = (outcome) =>
  `onceover.running_executions set outcome = '${outcome}', outcome_hash = 'h' where outcome = 'DISPATCHED'`;
const CHANGES = [
  ...["NOT_DISPATCHED", "SUCCEEDED", "OUTCOME_UNKNOWN"].map(end),
  "onceover.past_executions set resolution = 'not_executed' where outcome = 'OUTCOME_UNKNOWN'",
  "onceover.past_executions set late_outcome = 'SUCCEEDED' where outcome = 'OUTCOME_UNKNOWN'",
];

describePostgres("on PostgreSQL", () => {
  let database;

  beforeAll(async () => {
    ({ database } = await openDatabase({ database: await freshDatabase() }, { info() {} }));
    onCleanup(() => database.close());
  });

  test("a budget's sum is exact through any calls, refunds, late answers and changes of its window", async () => {
    const fileSome = fileInBatches(database);
    const minutes = fc.integer({ min: 0, max: 12 });
    const call = fc.record({
      amount: fc.constantFrom("0.1", "7", "1e-20"),
      age: minutes,
      window: minutes,
      count: fc.integer({ min: 1, max: 3 }),
    });
    const change = fc.record({ which: fc.nat(), how: fc.constantFrom(...CHANGES) });
    const steps = fc.array(fc.tuple(fc.oneof(call, change), minutes), { maxLength: 25, size: "max" });
    const property = fc.asyncProperty(steps, async (script) => {
      const [key, ids] = [randomUUID(), []];
      for (const [step, window] of script) {
        if (step.amount)
          ids.push(...(await database.query(spend(step.amount, step.age, step.window, step.count), [key])));
        else await database.query(`update ${step.how} and id = $1`, [ids[step.which % ids.length]?.id]);
        if (window % 2 === 0) await fileSome();
        const [{ off }] = await database.query(
          `select onceover.budget_spent($1, ${ago(window)}) - coalesce(sum(budget_amount), 0) as off from onceover.executions
          where budget_key = $1 and dispatched_at > ${ago(window)} and outcome <> 'NOT_DISPATCHED'
            and (resolution is null or late_outcome is not null)`,
          [key],
        );
        expect(Number(off)).toBe(0);
      }
    });
    await fc.assert(property, { seed: 15, numRuns: 40 });
  });

  test("giving an amount back waits for no other budget's lock, so it cannot deadlock with a start", async () => {
    const kernel = { database, executionWaiters: { wake() {} } };
    const [busy, free] = [randomUUID(), randomUUID()];
    const calls = [
      ...(await database.query(spend(1, 0, 5), [busy])),
      ...(await database.query(spend(1, 0, 5), [free])),
    ];
    const giveBack = ({ id }) => {
      const certificate = { content: { outcome: "NOT_DISPATCHED", mcp: { execution_id: id } } };
      return commitOutcome(
        kernel,
        { certificate, content_hash: id, body: Buffer.from("{}") },
        { result: null, undelivered: false },
      );
    };
    let ends;
    await database.transaction(async (query) => {
      await query("select pg_advisory_xact_lock(hashtextextended($1, 0))", [busy]);
      ends = calls.map(giveBack);
      expect(await ends[1]).toBe(true);
    });
    expect(await ends[0]).toBe(true);
  });

  test("a call reads no more of the database with 10,000 calls in its window than with ten", async () => {
    const fetched = `select sum(pg_stat_get_xact_blocks_fetched(oid))::integer as pages
      from pg_class where relnamespace = 'onceover'::regnamespace`;
    async function pagesAfter(count) {
      const key = [randomUUID()];
      await database.query(spend(1, 1, 60, count), key);
      return database.transaction(async (query) => {
        await query(spend(1, 0, 60), key);
        const [before] = await query(fetched);
        await query(`select onceover.budget_spent($1, ${ago(60)})`, key);
        await query(spend(1, 0, 60), key);
        return (await query(fetched))[0].pages - before.pages;
      });
    }
    // Each index of the table grows a level meanwhile. Summing the window would read 250 pages more.
    const few = await pagesAfter(10);
    expect(await pagesAfter(10_000)).toBeLessThan(few + 25);
  });
});
