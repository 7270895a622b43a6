/** The thread that runs the embedded database. It takes PostgreSQL protocol bytes and answers with them; null stops it. */
import { on } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { startEngine } from "./engine.ts";

if (parentPort) {
  const engine = await startEngine(workerData as string);
  parentPort.postMessage("ready");
  for await (const [bytes] of on(parentPort, "message") as AsyncIterable<[Uint8Array | null]>) {
    if (bytes === null) break;
    parentPort.postMessage((await engine.execProtocolRaw(bytes)).slice());
  }
  await engine.close();
  process.exit(0);
}
