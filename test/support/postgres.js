/** Real PostgreSQL for tests: the server at TEST_DATABASE_URL, or else one that the run starts when first asked. */
import { randomBytes } from "node:crypto";
import pg from "pg";
import { onCleanup } from "./cleanup.js";
import { oncePerRun } from "./per-run.js";
import { postgresBinDir, sharedPostgresUrl } from "./postgres-server.js";
import { describeNeeding } from "./skip.js";

export { postgresBinDir, startPostgres } from "./postgres-server.js";

export const hasPostgres = Boolean(process.env.TEST_DATABASE_URL || postgresBinDir);

/** `describe`, for tests that use `freshDatabase`. */
export const describePostgres = describeNeeding(hasPostgres, "PostgreSQL (install it, or set TEST_DATABASE_URL)");

/** `describe`, for tests that use `startPostgres`. */
export const describePrivatePostgres = describeNeeding(postgresBinDir, "PostgreSQL's initdb and pg_ctl");

/** Runs one statement on a connection of its own, and gives the rows. */
export async function query(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new empty database on the run's server. */
export async function freshDatabase() {
  const server = await oncePerRun(sharedPostgresUrl);
  const name = `onceover_test_${randomBytes(8).toString("hex")}`;
  await query(server, `CREATE DATABASE ${name} TEMPLATE template0`);
  onCleanup(() => query(server, `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`));
  const url = new URL(server);
  url.pathname = name;
  return url.href;
}
