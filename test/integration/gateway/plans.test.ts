/** No statement may read more of a table as the table grows. PLAN_ROWS=300000 tries a larger one, and prints each cost. */
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { CHECK_LIST } from "../../../sdk/checks/checks.ts";
import { closeStatements } from "../../../sdk/core/close.ts";
import { outcomeStatement, resolutionStatement } from "../../../sdk/core/finish.ts";
import { openStatement } from "../../../sdk/store/open-request.ts";
import { snapshotStatement } from "../../../sdk/store/read-snapshot.ts";
import { startStatements } from "../../../sdk/core/start.ts";
import { voteStatement } from "../../../sdk/core/vote.ts";
import { readWaiting } from "../../../sdk/log/append.ts";
import { placeStatement } from "../../../sdk/log/publish.ts";
import { readSubtrees } from "../../../sdk/log/stored-tree.ts";
import { countOpen } from "../../../sdk/queries/count-open.ts";
import { countWaiting, readInbox } from "../../../sdk/queries/inbox.ts";
import { listApprovals, listExecutions } from "../../../sdk/queries/lists.ts";
import { readCertificate } from "../../../sdk/store/certificates.ts";
import { readConnection } from "../../../sdk/store/client-connections.ts";
import { markDelivered, markUndelivered } from "../../../sdk/store/delivery.ts";
import { expireApprovalOf, expireApprovals } from "../../../sdk/store/expire-approvals.ts";
import { fileInBatches } from "../../../sdk/store/filing.ts";
import { joinKey } from "../../../sdk/store/joined-keys.ts";
import { readAbandoned } from "../../../sdk/store/leases.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { pack } from "../../../sdk/store/packed-rows.ts";
import { purge, purgeErasedKeys } from "../../../sdk/store/purge.ts";
import { readApproval } from "../../../sdk/store/read-approvals.ts";
import { readExecution } from "../../../sdk/store/read-executions.ts";
import { approvalVersions } from "../../../sdk/store/waiters.ts";
import { onCleanup } from "../../support/cleanup.js";
import {
  describePostgres,
  describePrivatePostgres,
  freshDatabase,
  query,
  startPostgres,
} from "../../support/postgres.js";

const ROWS = Number(process.env.PLAN_ROWS ?? 10_000);
const ID = "lpad(to_hex(n), 32, '0')::uuid";
const CALL_COLUMNS = "id, tenant_id, principal_id, server, server_identity, tool, digests, call_key, intent_key";
const CALL = `${ID}, 'acme', 'agent' || n % 2, 'mail', 'mcp://mail', 'send', '{}', md5(n::text), md5(n::text)`;
const SERIES = `from generate_series(1, ${ROWS}) n`;

/** A long past, in which everything has ended. */
const HISTORY = `
  insert into onceover.approvals (${CALL_COLUMNS}, request, rule, quorum, status, expires_at, grant_hash, denied_until)
    select ${CALL}, 'x', 'r', 1, case when n % 4 = 0 then 'denied' else 'consumed' end, now(), 'h',
      case when n % 4 = 0 then now() end ${SERIES};
  insert into onceover.past_executions (${CALL_COLUMNS}, approval_id, idempotency_key, repeatable, run_by, outcome, result,
      decision_hash, outcome_hash, deadline, ended_at, resolution, fenced_until, certificate_version, dispatched_at)
    select ${CALL}, ${ID}, md5(n::text), false, 'gateway', case when n % 4 = 0 then 'OUTCOME_UNKNOWN' else 'SUCCEEDED' end,
      'x', 'h', 'h', now(), now(), case when n % 4 = 0 then 'executed' end, case when n % 4 = 0 then now() end,
      2, now() ${SERIES};
  insert into onceover.execution_keys (execution_id, approval_id, idempotency_key) select ${ID}, ${ID}, md5(n::text) ${SERIES};
  insert into onceover.certificates (content_hash, tenant_id, kind, approval_id, execution_id, body)
    select md5(n::text), 'acme', 'mcp_execution', ${ID}, ${ID}, 'x' ${SERIES};
  insert into onceover.kept_calls (id, body) select ${ID}, 'x' ${SERIES};
  insert into onceover.client_connections (id, tenant_id, principal_id, person, terms, certificate, expires_at)
    select ${ID}, 'acme', 'agent', 'dana', 'x', 'h', now() ${SERIES};
  insert into onceover.joined_keys select md5(n::text), ${ID} ${SERIES};
  insert into onceover.log_entries select n - 1, -n, 1, 'acme', convert_to(repeat('x', 32), 'utf8') ${SERIES};
  delete from onceover.log_queue`;

const id = "00000000-0000-0000-0000-000000000007";
const body = Buffer.from("x");
const soon = new Date(Date.now() + 3_600_000).toISOString();
const call = { tenant_id: "acme", principal_id: "agent1", server: "mail", server_identity: "mcp://mail", tool: "send" };
Object.assign(call, { digests: {}, call_key: "c", intent_key: "i" });
const [tenant, newcomer, page] = [{ tenant: "acme" }, { tenant: "acme", principal: "newcomer" }, { limit: 20 }];
const commit = (statement, row) => (database) => database.query(statement, pack([{ id: randomUUID(), ...row }]));

const start = (kind, row) =>
  commit(startStatements(CHECK_LIST)[kind], {
    ...call,
    round: 0,
    repeatable: false,
    run_by: "gateway",
    certificate_version: 2,
    not_after: soon,
    deadline: soon,
    body,
    ...row,
  });
const snapshot = (row) => (database) =>
  database.readInGroup(snapshotStatement(CHECK_LIST), {
    ...call,
    idempotency_key: "k",
    allowance_tool: "send",
    ...row,
  });
const close = (event) => (database) =>
  database.query(closeStatements[event], [id, event, body, ...Array(5).fill(null)]);
const limits = { once_key: "o", once_spelled: "O", once_since: soon, budget_key: "b", budget_since: soon };

const STATEMENTS = {
  start: start("consuming", { approval_id: id, idempotency_key: "k", grant_expires_at: soon, content_hash: "s" }),
  "plain start": start("plain", { call_key: "p", content_hash: "p", kept: body }),
  "further round": start("further", { id, round: 1, content_hash: "f", ...limits }),
  end: commit(outcomeStatement, { id, outcome: "SUCCEEDED", undelivered: false, content_hash: "e", body }),
  open: commit(openStatement, {
    ...call,
    request: body,
    rule: "r",
    quorum: 1,
    opened_by: "rule",
    ttl_ms: 1e6,
    max_pending: 9,
  }),
  resolve: commit(resolutionStatement, { id, version: 0, resolution: "executed", content_hash: "r", body }),
  "log place": (database) => database.query(placeStatement, ["acme", "8f14e45fceea167a5a36dedd4bea2543"]),
  vote: commit(voteStatement, { id, version: 0, earlier: [], approver: "dana" }),
  snapshot: snapshot({ claimed: false }),
  "snapshot with a claim": snapshot({ claimed: true, approval_id: id }),
  "snapshot with a key and a budget": snapshot({ claimed: false, ...limits }),
  deny: close("denial"),
  revoke: close("revocation"),
  versions: (database) => database.query(approvalVersions, [[id]]),
  "log nodes": (database) => readSubtrees(database.query, { tenantId: "acme", epoch: 1 }, [[6, 7]]).catch(() => {}),
  "waiting certificates": (database) => readWaiting(database.query, "newcomer"),
  "join key": (database) => joinKey(database, "k", id),
  undelivered: (database) => markUndelivered(database, id),
  expire: (database) => expireApprovals(database, "-infinity"),
  "expire one": (database) => expireApprovalOf(database, "c"),
  abandoned: (database) => readAbandoned(database, id, true, "-infinity"),
  inbox: (database) => readInbox(database, "acme", { order: "newest" }),
  filing: (database) => fileInBatches(database)(),
  delivered: (database) => markDelivered(database, id),
  purge: (database) => purge(database, 86_400_000),
  "erased keys": purgeErasedKeys,
  approval: (database) => readApproval(database, tenant, id),
  connection: (database) => readConnection(database, randomUUID()),
  execution: (database) => readExecution(database, id),
  certificate: (database) => readCertificate(database, tenant, `sha256:${"0".repeat(64)}`),
  approvals: (database) => listApprovals(database, tenant, undefined, page),
  "pending approvals": (database) => listApprovals(database, tenant, "pending", page),
  "expired approvals": (database) => listApprovals(database, tenant, "expired", page),
  "a new agent's approvals": (database) => listApprovals(database, newcomer, undefined, page),
  executions: (database) => listExecutions(database, tenant, {}, page),
  "running executions": (database) => listExecutions(database, tenant, { outcome: "DISPATCHED" }, page),
  "failed executions": (database) => listExecutions(database, tenant, { outcome: "FAILED" }, page),
  "unresolved executions": (database) => listExecutions(database, tenant, { unresolved: true }, page),
  "a new agent's executions": (database) => listExecutions(database, newcomer, {}, page),
};

const PREPARED = Object.keys(STATEMENTS).filter((name) => !/(approvals|executions)$/.test(name));

/** Stands in for a database, and sends each statement through `query`. */
const through = (query) => ({
  query,
  readDurably: (read) => read(query),
  readInGroup: async (statement, input) => (await query(statement, [JSON.stringify([input])]))[0],
});

/** The most rows that any one step of a plan looked at. */
function widest(node) {
  const seen = (node["Actual Rows"] + (node["Rows Removed by Filter"] ?? 0)) * node["Actual Loops"];
  return Math.max(seen, ...(node.Plans ?? []).map(widest));
}

describePostgres("on a database with a long history", () => {
  let database;

  beforeAll(async () => {
    const url = await freshDatabase();
    ({ database } = await openDatabase({ database: url }, { info() {} }));
    onCleanup(() => database.close());
    await query(url, `${HISTORY}; analyze`);
  }, 600_000);

  test.each(Object.keys(STATEMENTS))("%s scans nothing", async (name) => {
    const plans = [];
    await STATEMENTS[name](
      through(async (statement, values) => {
        const explained = `explain (analyze, buffers, format json) ${statement.text ?? statement}`;
        await database.transaction(async (run) => {
          await run("savepoint trial");
          // A connection's first insert reads the catalog for each trigger and index.
          await run(explained, values);
          await run("rollback to trial");
          plans.push((await run(explained, values))[0]["QUERY PLAN"][0]);
          await run("rollback to trial");
        });
        return database.query(statement, values);
      }),
    );
    const [{ Plan: plan, "Execution Time": time }] = plans;
    const pages = plan["Shared Hit Blocks"] + plan["Shared Read Blocks"];
    if (process.env.PLAN_ROWS) process.stderr.write(`${name}: ${widest(plan)} rows, ${pages} pages, ${time} ms\n`);
    expect(widest(plan)).toBeLessThan(100);
    expect(pages).toBeLessThan(200);
  });

  test.each(PREPARED)("%s scans nothing when it is planned for any values", async (name) => {
    await pagesOf(database, STATEMENTS[name]);
    expect(await pagesOf(database, STATEMENTS[name])).toBeLessThan(70);
  });
});

const PAGES_FETCHED = `select sum(pg_stat_get_xact_blocks_fetched(oid))::integer as pages
  from pg_class where relnamespace = 'onceover'::regnamespace`;

/** Runs a statement as the product does, prepared, and takes it back. Gives the pages that it read, triggers included. */
async function pagesOf(database, statementOn, counted = PAGES_FETCHED) {
  let pages = 0;
  await statementOn(
    through((statement, values) =>
      database.transaction(async (run) => {
        await run("set local plan_cache_mode = force_generic_plan; savepoint trial");
        const [before] = await run(counted);
        const rows = await run(statement, values);
        pages += (await run(counted))[0].pages - before.pages;
        await run("rollback to trial");
        return rows;
      }),
    ),
  );
  return pages;
}

/** The embedded store never gathers statistics, and a server only does so after a while. */
function withNoStatistics(when) {
  let database;

  beforeAll(async () => {
    const url = await freshDatabase();
    ({ database } = await openDatabase({ database: url }, { info() {} }));
    onCleanup(() => database.close());
    const tables = [
      "approvals",
      "past_executions",
      "execution_keys",
      "certificates",
      "joined_keys",
      "kept_calls",
      "log_entries",
      "log_queue",
    ];
    await query(url, tables.map((table) => `alter table onceover.${table} set (autovacuum_enabled = off)`).join(";"));
    if (when === "before") for (const name of PREPARED) await pagesOf(database, STATEMENTS[name]);
    await query(url, HISTORY);
  }, 600_000);

  test.each(PREPARED)("%s scans nothing", async (name) => {
    // Planning reads a page of each index, so it is the second run that counts.
    await pagesOf(database, STATEMENTS[name]);
    expect(await pagesOf(database, STATEMENTS[name])).toBeLessThan(70);
  });
}

for (const when of ["before", "after"]) {
  describePostgres(`with no statistics, and plans made ${when} the history came`, () => withNoStatistics(when));
}

/** Every row was open once, and no vacuum has taken it out of the indexes of open rows. */
const ONCE_OPEN = `
  insert into onceover.approvals (${CALL_COLUMNS}, request, rule, quorum, expires_at)
    select ${CALL}, 'x', 'r', 1, now() + (n % 2 * 2 - 1) * interval '2 days' + n * interval '1 ms' ${SERIES};
  insert into onceover.running_executions (id, tenant_id, start.principal_id, start.server, start.server_identity, start.tool,
      start.digests, start.call_key, start.intent_key, start.repeatable, start.run_by, start.decision_hash,
      start.certificate_version, deadline)
    select ${CALL}, false, 'gateway', 'h', 2, now() - interval '1 hour' + n * interval '1 ms' ${SERIES};
  update onceover.approvals set status = 'expired', request = null;
  update onceover.running_executions set outcome = 'SUCCEEDED', outcome_hash = 'h';
  select onceover.file_executions(array(select id from onceover.running_executions))`;

function withNoVacuum(known) {
  const POLLED = {
    ...Object.fromEntries(
      ["expire", "expire one", "abandoned", "inbox", "open", "purge", "filing"].map((name) => [name, STATEMENTS[name]]),
    ),
    "waiting count": (database) => countWaiting(database, "acme"),
    "open counts": (database) => countOpen(database),
  };
  let database;

  beforeAll(async () => {
    // An older transaction anywhere on the server, such as another test's, keeps index entries from being marked dead.
    const { url } = await startPostgres({ autovacuum: "off" });
    ({ database } = await openDatabase({ database: url }, { info() {} }));
    onCleanup(() => database.close());
    await query(url, ONCE_OPEN);
    if (known === "statistics") await query(url, "analyze");
  }, 600_000);

  // Fetching those rows takes 250 pages or more. Planning reads a page of each empty index, so only tables are counted.
  test.each(Object.keys(POLLED))("%s reads no ended row twice", async (name) => {
    await pagesOf(database, POLLED[name]);
    expect(await pagesOf(database, POLLED[name], `${PAGES_FETCHED} and relkind = 'r'`)).toBeLessThan(25);
  });

  test.each([
    ["expire", (since) => (database) => expireApprovals(database, since)],
    ["abandoned", (since) => (database) => readAbandoned(database, id, true, since)],
  ])("%s, from a minute ago, steps over none of them", async (_, from) => {
    const recent = from(new Date(Date.now() - 60_000).toISOString());
    // Planning reads a page of each index, so it is the second run that counts.
    await pagesOf(database, recent);
    expect(await pagesOf(database, recent)).toBeLessThan(8);
  });
}

for (const known of ["no statistics", "statistics"]) {
  describePrivatePostgres(`with ${known}, and no vacuum since the rows ended`, () => withNoVacuum(known));
}
