/** What processes have used, from Linux's /proc. */
import { readdirSync, readFileSync } from "node:fs";

const TICK_MS = 10;

function statOf(pid) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").map(Number);
    return { parent: fields[1], own: (fields[11] + fields[12]) * TICK_MS, reaped: (fields[13] + fields[14]) * TICK_MS };
  } catch {
    return { own: 0, reaped: 0 };
  }
}

/** Milliseconds of processor time, of all its threads. */
export const timeOf = (pid) => statOf(pid).own;

export const timeOfMainThread = (pid) => timeOf(`${pid}/task/${pid}`);

/** All threads' time with its children's, living and dead: all of a PostgreSQL server. */
export function timeOfFamily(pid) {
  const children = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map(statOf)
    .filter(({ parent }) => parent === pid);
  return [statOf(pid), ...children].reduce((sum, { own, reaped }) => sum + own + reaped, 0);
}

/** Megabytes of resident memory: now (`VmRSS`), or at the most (`VmHWM`). */
export function memoryOf(pid, field = "VmRSS") {
  return (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) * 1024) / 1e6;
}
