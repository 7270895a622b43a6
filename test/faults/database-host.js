/** PostgreSQL on its host, with fsync on. */
import { execFileSync } from "node:child_process";
import { appendFileSync, chownSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { eventually } from "../support/eventually.js";
import { postgresBinDir } from "../support/postgres-server.js";
import { mustRun } from "../support/process.js";
import { addressOf, spawnOn, SUBNET } from "./network.js";

const url = `postgres://postgres@${addressOf("database")}/postgres`;
const idOfNobody = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));

const SETTINGS = {
  listen_addresses: addressOf("database"),
  unix_socket_directories: "",
  max_connections: 300,
  shared_buffers: "512MB",
  // Recovery replays what came after the last checkpoint, and the faults do not wait for long.
  checkpoint_timeout: "30s",
  autovacuum_naptime: "10s",
};

export async function startDatabase(dir) {
  const [uid, gid] = [idOfNobody("-u"), idOfNobody("-g")];
  const data = join(dir, "database");
  mkdirSync(data);
  chownSync(data, uid, gid);
  const asNobody = ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, "--clear-groups"];
  const options = { cwd: data, env: { ...process.env, LC_ALL: "C" } };
  const flags = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
  await mustRun(join(postgresBinDir, "initdb"), ["-D", data, ...flags], { ...options, uid, gid });
  const lines = Object.entries(SETTINGS).map(([name, value]) => `${name} = '${value}'\n`);
  appendFileSync(join(data, "postgresql.conf"), lines.join(""));
  appendFileSync(join(data, "pg_hba.conf"), `host all all ${SUBNET} trust\n`);

  let server;
  const command = [...asNobody, join(postgresBinDir, "postgres"), "-D", data];
  async function answers() {
    // It refuses to start while a process of the last one is still dying.
    if (!server || server.exitCode !== null) server = spawnOn("database", command, join(dir, "database.log"), options);
    const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 5000 });
    await client.connect();
    await client.end();
    return true;
  }
  const start = () => eventually(answers, { timeout: 180_000, interval: 100 });
  await start();

  /** SIGKILL for the server and each of its processes. Stopped first, it can neither start others nor tidy up. */
  async function kill() {
    server.kill("SIGSTOP");
    for (const pid of childrenOf(server.pid)) process.kill(pid, "SIGKILL");
    server.kill("SIGKILL");
    await server.exited;
    server = undefined;
  }
  return { url, start, kill };
}

function childrenOf(parent) {
  const parentOf = (pid) => {
    try {
      return Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
    } catch {
      return undefined;
    }
  };
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && parentOf(pid) === parent);
}
