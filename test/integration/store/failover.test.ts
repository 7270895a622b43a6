/** A real primary and its synchronous standby. The tests follow one story, and the last promotes the standby. */
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { checkDatabase } from "../../../gateway/cli/doctor/database.ts";
import { checkSql } from "../../../gateway/sql/checkup.ts";
import { append, readWaiting } from "../../../sdk/log/append.ts";
import { openLedger } from "../../../sdk/log/open-ledger.ts";
import { PostgresPool } from "../../../sdk/network/postgres-pool.ts";
import { readLatestAccess } from "../../../sdk/store/access-changes.ts";
import { Database } from "../../../sdk/store/database.ts";
import { hearNotifications } from "../../../sdk/store/notifications.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { readPasskeys } from "../../../sdk/store/passkeys.ts";
import { readPin, writePinRow } from "../../../sdk/store/pins.ts";
import { postgresEndpoint } from "../../../sdk/store/postgres.ts";
import { readExecution } from "../../../sdk/store/read-executions.ts";
import { readHeads, SEALED_COLUMNS } from "../../../sdk/store/sealed-columns.ts";
import { insertStop } from "../../../sdk/store/stops.ts";
import { onCleanup, temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { openGate, quiet } from "../../support/gates.js";
import { freePort, listen } from "../../support/http.js";
import { describePrivatePostgres, postgresBinDir, query, startPostgres } from "../../support/postgres.js";
import { run } from "../../support/process.js";

const WHERE = "select inet_server_port() as port";
/** PostgreSQL then reports that statement as a success. */
const CANCEL = "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep' and query like $1";
const CANCELLED = "its wait for the standby was cancelled";

describePrivatePostgres("several hosts", () => {
  let primary, standby, keyDir: string, closed: number, silent: number;
  let knocks = 0;
  const urlOf = (ports: number[], parameters = "", user = "postgres") =>
    `postgres://${user}@${ports.map((port) => `127.0.0.1:${port}`).join()}/postgres?${parameters}`;

  async function configure(server, name: string, value: string) {
    await query(server.url, `alter system set ${name} = '${value}'`);
    await query(server.url, "select pg_reload_conf()");
    await eventually(async () => (await query(server.url, `show ${name}`))[0][name] === value);
  }

  beforeAll(async () => {
    // These defaults would each hide the loss of a commit.
    const careless = { synchronous_commit: "local", client_min_messages: "error" };
    primary = await startPostgres({ ...careless, fsync: "off", track_activity_query_size: 20_000 });
    const hba = [
      "all locked 127.0.0.1/32 scram-sha-256",
      "all all 127.0.0.1/32 trust",
      "replication all 127.0.0.1/32 trust",
    ];
    writeFileSync(join(primary.dataDir, "pg_hba.conf"), hba.map((line) => `host ${line}\n`).join(""));
    await query(primary.url, "select pg_reload_conf()");
    standby = await startPostgres({}, primary);
    keyDir = join(temporaryDir(), "keys");
    closed = await freePort();
    silent = (await listen(createServer(() => knocks++))).port;
  });

  afterEach(() => void vi.unstubAllEnvs());

  async function reached(url: string, atOnce = 1): Promise<string> {
    const pool = new PostgresPool({ connectionString: url, max: atOnce });
    const ask = async () => {
      const client = await pool.connect();
      return (await client.query(WHERE).finally(() => client.release())).rows[0].port;
    };
    const ports = await Promise.all(Array.from({ length: atOnce }, ask)).finally(() => pool.end());
    return [...new Set(ports.map(String))].sort().join();
  }

  /** Until `work` has ended, cancels each wait for the standby of a statement that has this text. */
  async function cancelling<Result>(work: Promise<Result>, text = ""): Promise<Result> {
    let hasEnded = false;
    void Promise.allSettled([work]).then(() => (hasEnded = true));
    await eventually(async () => (await query(primary.url, CANCEL, [`%${text}%`])) && hasEnded);
    return work;
  }

  function open(url: string): Database {
    const database = new Database(postgresEndpoint(url));
    onCleanup(() => database.close());
    return database;
  }

  async function expectAsPsql(urls: string[]): Promise<Set<string>> {
    const [ours, theirs]: Record<string, string>[] = [{}, {}];
    for (const url of urls) {
      const { code, stdout } = await run(join(postgresBinDir, "psql"), ["-XAtwc", WHERE, url]);
      theirs[url] = code === 0 ? stdout.trim() : "refused";
      ours[url] = await reached(url).catch(() => "refused");
    }
    expect(ours).toEqual(theirs);
    return new Set(Object.values(theirs));
  }

  test("each spelling and target reaches the host that psql does, or is refused as it is", async () => {
    const [p, s] = [primary.port, standby.port];
    const targets = ["", "any", "read-write", "read-only", "primary", "standby", "prefer-standby", "master"];
    const urls = [[s, p], [closed, p, s], [p], [s]].flatMap((ports) =>
      targets.map((target) => urlOf(ports, target && `target_session_attrs=${target}`)),
    );
    const spellings = [
      `[::1]:${closed},localhost:${p}/postgres`,
      `/postgres?host=127.0.0.1,127.0.0.1&port=${closed},${s}`,
      `/postgres?host=::1,127.0.0.1&port=${p}`,
      `127.0.0.1,127.0.0.1/postgres?port=${closed},${p}`,
      `127.0.0.1:${closed},127.0.0.1:${s}/postgres?host=localhost,localhost`,
      `${encodeURIComponent(temporaryDir())}:${p},127.0.0.1:${s}`,
      `/postgres?host=127.0.0.1,127.0.0.1,127.0.0.1&port=${p},${s}`,
      `127.0.0.1:${p},127.0.0.1:${s}/postgres?connect_timeout=soon`,
    ];
    const turnedAway = urlOf([p, s], "", "locked:wrong");
    const all = [...urls, ...spellings.map((rest) => `postgres://postgres@${rest}`), turnedAway];
    expect(await expectAsPsql(all)).toEqual(new Set([`${p}`, `${s}`, "refused"]));
    await expect(reached(turnedAway)).rejects.toThrow(/^[^;]*password authentication failed[^;]*$/);

    vi.stubEnv("PGHOST", "127.0.0.1,localhost")
      .stubEnv("PGPORT", `${p},${s}`)
      .stubEnv("PGTARGETSESSIONATTRS", "standby");
    expect(await expectAsPsql(["postgres://postgres@/postgres"])).toEqual(new Set([`${s}`]));
  });

  test("load_balance_hosts=random spreads connections", async () => {
    const ports = [primary.port, standby.port];
    expect(await reached(urlOf(ports, "load_balance_hosts=random&sslmode=disable"), 30)).toBe(
      ports.map(String).sort().join(),
    );
  });

  test("the store passes over a standby and a silent host, and waits for that host only once", async () => {
    const database = open(urlOf([standby.port, silent, primary.port], "connect_timeout=1&target_session_attrs=any"));
    expect(await database.query(WHERE)).toEqual([{ port: primary.port }]);
    const before = knocks;
    const more = await Promise.all([1, 2, 3].map(() => database.query(WHERE)));
    expect([more.flat().map(({ port }) => port), knocks]).toEqual([Array(3).fill(primary.port), before]);
  });

  test("the store never takes a standby, and its error names each host and no password", async () => {
    await expect(open(standby.url).query(WHERE)).rejects.toThrow("cannot connect to the database: it is a standby");
    expect(() => postgresEndpoint(`${standby.url}?target_session_attrs=prefer-standby`)).toThrow("the store writes");
    await expect(open(urlOf([standby.port, closed], "", "postgres:hunter2")).query(WHERE)).rejects.toThrow(
      new RegExp(
        `^cannot connect to the database: 127.0.0.1:${standby.port}: it is a standby; 127.0.0.1:${closed}: connect ECONNREFUSED [\\d.:]+$`,
      ),
    );
  });

  test("doctor says which host answers and that commits wait for no standby, and the SQL server takes a standby", async () => {
    const { findings } = await checkDatabase({ database: urlOf([standby.port, primary.port]) });
    const said = JSON.stringify(findings);
    expect(said).toContain(`answers at 127.0.0.1:${primary.port}`);
    expect(said).toContain("replication is asynchronous");
    const databases = { sales: urlOf([closed, standby.port], "target_session_attrs=standby") };
    expect(await checkSql({ databases })).toEqual([{ level: "warn", message: expect.stringContaining("privileged") }]);
  });

  test("a checkpoint or a stop that only the primary holds is not relied on, by any replica", async () => {
    await configure(primary, "synchronous_standby_names", "*");
    const { database } = await openDatabase({ database: primary.url }, quiet);
    onCleanup(() => database.close());
    const writer = await openLedger(database, keyDir, quiet);
    const reader = await openLedger(open(primary.url), keyDir, quiet);
    const stop = ({ database: through }, name: string) => {
      const certificate = { content_hash: randomUUID(), body: Buffer.from("{}") };
      return insertStop(through, { tenant_id: "acme", scope: "agent", name, stopped_by: "dana", ...certificate });
    };
    const [stopper, repeater] = [{ database: open(primary.url) }, { database: open(primary.url) }];
    await stop(stopper, "ann");
    await stop(repeater, "ann");
    await writer.catchUp("acme");
    await reader.head("acme");
    await stop(writer, "bob");
    const waiting = await readWaiting(database.query, "acme");
    const head = await writer.head("acme");

    await standby.stop();
    await expect(cancelling(append(database.query, writer.keyring, head, waiting))).rejects.toThrow(CANCELLED);
    await expect(cancelling(reader.head("acme"))).rejects.toThrow(CANCELLED);
    expect(await reader.checkpoints.read()).toMatchObject([{ size: 1 }]);
    await expect(cancelling(stop(stopper, "cy"))).rejects.toThrow(CANCELLED);
    await expect(cancelling(stop(repeater, "cy"))).rejects.toThrow(CANCELLED);
    await expect(open(`${primary.url}?connect_timeout=1`).query(WHERE)).rejects.toThrow("no synchronous standby");

    await standby.start();
    expect(await reader.head("acme")).toMatchObject({ size: 2 });
  });

  test("nor is anything else that a replica remembers, or builds on without looking again", async () => {
    const pin = { tenant: "acme", server: "mail" };
    const ledger = await openLedger(open(primary.url), keyDir, quiet);
    const reads = [
      (database) => readPin(database, pin, 0),
      (database) => readPasskeys(database, "acme"),
      (database) => readLatestAccess(database),
      (database) => readHeads(database, SEALED_COLUMNS[0], ""),
      (database) => readExecution(database, randomUUID(), { durably: true }),
    ].map((read) => [read, open(primary.url)]);
    const row = { ...pin, replaces: 0, version: 1, body: Buffer.from("x"), allWithheld: true, withheldTools: [] };
    const other = open(primary.url);
    await writePinRow(other.query, row, undefined);
    for (const [read, database] of reads) await read(database);
    await ledger.head("acme");
    const entries = () => query(primary.url, "select from onceover.log_entries");
    const placed = await entries();

    await standby.stop();
    // A new connection would wait too, and fail in other words.
    const unconfirmed = `did not answer: ${CANCELLED}`;
    for (const [read, database] of reads) await expect(cancelling(read(database))).rejects.toThrow(unconfirmed);
    await expect(cancelling(ledger.advance("acme"))).rejects.toThrow(unconfirmed);
    expect([await entries(), await readPin(other, pin, 1)]).toEqual([placed, { version: 1, body: null }]);

    await standby.start();
    await other.query("delete from onceover.pins");
  });

  test("a call that only the primary holds is not sent, and all move to the promoted standby though the primary lives", async () => {
    const url = urlOf([primary.port, standby.port], "connect_timeout=1");
    const log = { ...quiet, error: vi.fn() };
    const gate = await openGate({ database: url, keyDir, log, servers: { bank: {} }, approvers: { dana: {} } });
    const call = { server: "bank", tool: "pay", arguments: { cents: 5 }, context: { principalId: "clerk" } };
    expect((await gate.approveMcpCall(call, { approver: "dana" })).approved).toBe(true);
    const follower = open(url);
    const heard: string[] = [];
    onCleanup(hearNotifications(follower.endpoint, (id) => heard.push(id)));
    const hears = (server, id: string) =>
      eventually(async () => (await query(server.url, `notify onceover_approvals, '${id}'`)) && heard.includes(id));
    await hears(primary, "old");
    await follower.query(WHERE);

    // From here on, what the primary commits is its alone.
    await query(standby.url, "select pg_promote()");
    const tool = vi.fn(() => "paid");
    const refused = await cancelling(gate.governMcpCall(call, tool), "unspent");
    expect(refused.reasonCodes).toEqual(["store_unavailable"]);
    expect(await query(primary.url, "select status from onceover.approvals")).toEqual([{ status: "consumed" }]);
    expect(tool).not.toHaveBeenCalled();

    const write = "update onceover.deployment set id = id";
    await expect(cancelling(follower.query(write), write)).rejects.toThrow(CANCELLED);
    expect(await follower.query(WHERE)).toEqual([{ port: standby.port }]);
    await hears(standby, "new");
    await primary.crash();
    await eventually(async () => (await gate.governMcpCall(call, tool)).allowed);
    expect((await gate.governMcpCall(call, tool)).allowed).toBe(false);
    expect(tool).toHaveBeenCalledOnce();
    expect(log.error.mock.calls.filter(([{ alert }]) => alert === "database_restored")).toEqual([]);
  });
});
