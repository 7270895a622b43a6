import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { messageOf, StoreUnavailable } from "../../errors.ts";
import type { Log } from "../../logger.ts";
import type { Endpoint } from "../database.ts";
import { lockDataDir } from "./lock.ts";
import { WorkerSocket } from "./worker-socket.ts";

/** Starts PostgreSQL, compiled to WebAssembly, in a thread of its own: a query would block the event loop. */
export async function embeddedEndpoint(dataDir: string, log: Log): Promise<Endpoint> {
  const unlock = await lockDataDir(dataDir);
  const folder = join(dataDir, "database");
  if (!existsSync(folder)) log.info({ dataDir }, "creating the embedded database; this takes a few seconds, once");

  const worker = new Worker(new URL("./worker.js", import.meta.url), { workerData: folder, execArgv: [] });
  const exited = new Promise((resolve) => worker.once("exit", resolve));
  try {
    await once(worker, "message");
  } catch (error) {
    unlock();
    throw new StoreUnavailable(`the embedded database in ${folder} did not start: ${messageOf(error)}`);
  }
  worker.on("error", (error) => log.error({ cause: messageOf(error) }, "the embedded database failed"));

  return {
    exclusive: true,
    config: {
      stream: () => new WorkerSocket(worker),
      user: "postgres",
      database: "postgres",
      ssl: false,
      max: 1,
      idleTimeoutMillis: 0,
    },
    async release() {
      worker.ref();
      worker.postMessage(null);
      await exited;
      unlock();
    },
  };
}
