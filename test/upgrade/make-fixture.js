/**
 * Has an old build leave calls in every state, and saves its rows and checkpoints. The fixture is from commit 38fe5af.
 *
 *     node test/upgrade/make-fixture.js FOLDER_OF_THE_OLD_BUILD URL_OF_AN_EMPTY_DATABASE
 */
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import pg from "pg";
import { callOf, FIXTURE, settings, writeKeys } from "./scene.js";

const [build, database] = process.argv.slice(2);
const { Onceover } = await import(pathToFileURL(resolve(build, "dist/sdk/index.js")).href);
const keyDir = mkdtempSync(join(tmpdir(), "onceover-"));
writeKeys(keyDir);

const gate = await Onceover.embedded({ database, keyDir, servers: { billing: {} }, ...settings });
const outcomes = { spent: "SUCCEEDED", unknown: "OUTCOME_UNKNOWN" };
const ids = {};
for (const state of ["pending", "granted", "spent", "unknown"]) {
  ids[state] = (await gate.approveMcpCall(callOf(state), { approver: "dana" })).approvalId;
  if (state !== "pending") await gate.approveMcpCall(callOf(state), { approver: "eli" });
  if (!outcomes[state]) continue;
  const { executionId } = await gate.governMcpCall(callOf(state));
  await gate.recordOutcome(executionId, { outcome: outcomes[state] });
}
await gate.close();

const client = new pg.Client(database);
await client.connect();
const tables = {};
const names = "select tablename from pg_tables where schemaname = 'onceover' order by tablename";
for (const { tablename } of (await client.query(names)).rows) {
  const [{ rows }] = (await client.query(`select json_agg(t) as rows from onceover.${tablename} t`)).rows;
  if (rows) tables[tablename] = rows;
}
await client.end();

const folder = join(keyDir, "checkpoints");
const checkpoints = Object.fromEntries(
  readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]),
);
rmSync(keyDir, { recursive: true });
writeFileSync(FIXTURE, JSON.stringify({ ids, checkpoints, tables }));
