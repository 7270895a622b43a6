/** A thread that makes large calls, one at a time, for so many calls or seconds. It answers with their times. */
import { on } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { Caller, newOrder } from "./caller.js";
import { drive, driveUntil } from "./drive.js";

const LINE = 'A line of a long text, with "quotes" and a break.\n';
const { url, token, where, bytes } = workerData;
const bulk = where === "result" ? { pad: bytes } : { note: LINE.repeat(bytes / LINE.length) };
const caller = await new Caller(url, token).initialize();
const work = () => caller.call({ ...newOrder(), ...bulk });

for await (const [{ calls, seconds }] of on(parentPort, "message")) {
  const { times } = await (calls ? driveUntil((done) => done === calls, 1, work) : drive(seconds, 1, work));
  caller.reconcile();
  parentPort.postMessage(times);
}
