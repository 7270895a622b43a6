/**
 * Times the console's pages over a long past. Build first. It needs PostgreSQL, as the tests do.
 *
 *     nice node bench/console.js [past calls = 1000000] [requests per page = 15]
 */
import { readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import pg from "pg";
import { cleanUp, onCleanup } from "../test/support/cleanup.js";
import { startGateway } from "../test/support/gateway.js";
import { request } from "../test/support/http.js";

const [PAST = 1_000_000, RUNS = 15] = process.argv.slice(2).map(Number);
if (!(PAST >= 100_000 && RUNS >= 1)) {
  console.error("Give at least 100000 past calls, so that each search fills its page, and at least 1 request.");
  process.exit(2);
}
const PENDING = 1000;
const DAY = 86_400_000;

/** Call n of the past: spread over 30 days, and over 500 kinds (10 agents, 5 servers, 10 tools). The first is unique. */
const idOf = (salt) => `(lpad(to_hex(${Date.now() - 30 * DAY} + n * ${Math.floor((30 * DAY) / PAST)}::bigint), 12, '0')
  || lpad(to_hex(${salt}), 20, '0'))::uuid`;
const AT = `now() - interval '30 days' + n * interval '${Math.floor((30 * DAY) / PAST)} milliseconds'`;
const WHO = `'default', 'agent' || n / 10 % 10, 'server' || n / 100 % 5,
  case when n = 3 then 'needle' else 'tool' || n / 500 % 10 end`;
const DIGEST = `sha256:${"0".repeat(64)}`;
const DIGESTS = JSON.stringify({ intent: DIGEST, schema: DIGEST, server: DIGEST, context: DIGEST });
const CALL = `${WHO}, 'mcp://server', '${DIGESTS}', md5(n::text), md5(n::text)`;
const COLUMNS = "id, tenant_id, principal_id, server, tool, server_identity, digests, call_key, intent_key";
const EACH = `from generate_series(1, ${PAST}) n`;

/** Of ten calls, one was blocked, one was approved (or, one time in ten, denied), and eight were allowed by a rule. */
const SEED = [
  `insert into onceover.blocks (id, tenant_id, principal_id, server, tool, reason_codes, content_hash)
    select ${idOf(0)}, ${WHO}, case when n % 70 = 0 then 'intent_digest_mismatch' else 'policy_denied' end, '${DIGEST}'
    ${EACH} where n % 10 = 0`,
  `insert into onceover.approvals (${COLUMNS}, rule, quorum, status, created_at, decided_at, expires_at, grant_hash)
    select ${idOf(1)}, ${CALL}, 'default', 1, case when n % 100 = 1 then 'denied' else 'consumed' end, ${AT},
      ${AT} + n % 97 * interval '1 second', ${AT}, case when n % 100 <> 1 then '${DIGEST}' end
    ${EACH} where n % 10 = 1`,
  `insert into onceover.past_executions
      (${COLUMNS}, approval_id, repeatable, run_by, outcome, decision_hash, outcome_hash, dispatched_at, deadline, ended_at,
      certificate_version)
    select ${idOf(2)}, ${CALL}, case when n % 10 = 1 then ${idOf(1)} end, n % 10 > 2, 'gateway',
      case when n % 53 = 0 then 'FAILED' else 'SUCCEEDED' end, '${DIGEST}', '${DIGEST}', ${AT}, ${AT}, ${AT}, 2
    ${EACH} where n % 10 <> 0 and n % 100 <> 1`,
  `insert into onceover.execution_keys (execution_id, approval_id)
    select ${idOf(2)}, ${idOf(1)} ${EACH} where n % 10 = 1 and n % 100 <> 1`,
];

/** The indexes are built afterwards, which is many times quicker. */
async function seed(sql) {
  const indexes = await sql(`select indexname, indexdef from pg_indexes where schemaname = 'onceover'
    and tablename in ('past_executions', 'approvals', 'blocks') and indexdef not like '%UNIQUE%'`);
  for (const { indexname } of indexes) await sql(`drop index onceover.${indexname}`);
  await sql("set maintenance_work_mem = '256MB'");
  for (const statement of [...SEED, ...indexes.map(({ indexdef }) => indexdef), "vacuum analyze"]) await sql(statement);
}

/** Milliseconds of processor time that these processes have had, where Linux tells. Waiting for a core is not in it. */
function processorTime(pids) {
  const of = (pid) => {
    try {
      return Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
    } catch {
      return Number.NaN;
    }
  };
  return new Map(pids.map((pid) => [pid, of(pid)]));
}

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

try {
  const gateway = await startGateway(
    { logLevel: "warn", mcpServers: { mail: { type: "external" } } },
    { store: "postgres" },
  );
  const client = new pg.Client(gateway.config.database);
  await client.connect();
  onCleanup(() => client.end());
  const sql = async (text) => (await client.query(text)).rows;

  await gateway.stop();
  await seed(sql);
  await gateway.restart();
  let id;
  for (let made = 0; made < PENDING; made += 20) {
    const ask = (_, index) =>
      gateway.api("coder").post("/approvals", {
        server: "mail",
        tool: "send_email",
        arguments: { to: `person${made + index}@example.com`, subject: "Your invoice", body: "A line.\n".repeat(40) },
      });
    id = (await Promise.all(Array.from({ length: 20 }, ask)))[0].body.id;
  }
  const form = { "content-type": "application/x-www-form-urlencoded" };
  const body = `token=${gateway.token("dana")}`;
  const signedIn = await request(`${gateway.url}/console/sign-in`, { method: "POST", headers: form, body });
  const headers = { cookie: signedIn.headers["set-cookie"][0].split(";")[0] };

  const weeksAgo = new Date(Date.now() - 21 * DAY).toISOString().slice(0, 10);
  const pages = [
    ["Inbox", "", 50],
    ["Inbox, last page of a filter", "?q=send&order=expiring&from=950", 50],
    ["A waiting call", `calls/${id}`, 0],
    ["History", "history", 50],
    ["History, three weeks back", `history?until=${weeksAgo}`, 50],
    ["History, a word in every call", `history?q=tool`, 50],
    ["History, a word in one old call", "history?q=needle", 1],
    ["History, one agent's mismatches", "history?agent=agent3&q=mismatch&status=blocked", 50],
    ["History, failures of one server", "history?server=server2&status=FAILED", 50],
    ["Overview, 24 hours", "overview", 0],
    ["Overview, 30 days", "overview?range=30d", 0],
  ];
  const [{ server_version: version }] = await sql("show server_version");
  console.log(`${PAST} past calls, ${PENDING} pending; Node ${process.version}, PostgreSQL ${version}`);
  console.log(`${cpus().length} cores of ${cpus()[0].model}`);
  console.log("| Page | Fastest | Median | Processor time |\n| --- | --- | --- | --- |");
  for (const [name, path, rows] of pages) {
    const [elapsed, spent] = [[], []];
    for (let run = -2; run < RUNS; run++) {
      const backends = await sql(
        "select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend'",
      );
      const pids = [gateway.process.pid, ...backends.map(({ pid }) => pid)];
      const [before, start] = [processorTime(pids), performance.now()];
      const { status, text } = await request(`${gateway.url}/console/${path}`, { headers });
      const [took, after] = [performance.now() - start, processorTime(pids)];
      const shown = text.split(" data-row").length - 1;
      if (status !== 200 || shown !== rows) throw new Error(`${name} answered ${status}, with ${shown} rows`);
      if (run < 0) continue;
      elapsed.push(took);
      spent.push(pids.reduce((sum, pid) => sum + (after.get(pid) - before.get(pid) || 0), 0));
    }
    const figures = [Math.min(...elapsed), median(elapsed), median(spent)].map((ms) => `${Math.round(ms)} ms`);
    console.log(`| ${[name, ...figures].join(" | ")} |`);
  }
  console.log(`Load average: ${loadavg()[0].toFixed(1)}`);
} finally {
  await cleanUp();
}
