/** Closed-loop load, and rounds that take turns so that a noisy moment falls on everyone alike. */
import { setTimeout as sleep } from "node:timers/promises";

export function percentile(values, share) {
  return Float64Array.from(values).sort()[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values) => percentile(values, 0.5);

/** Runs `work` so many at a time, until `isOver`. Gives how long each took, and how many ended per second. */
export async function driveUntil(isOver, atOnce, work) {
  const times = [];
  const started = performance.now();
  async function loop() {
    while (!isOver(times.length)) {
      const before = performance.now();
      await work();
      times.push(performance.now() - before);
    }
  }
  await Promise.all(Array.from({ length: atOnce }, loop));
  return { times, rate: (times.length * 1000) / (performance.now() - started) };
}

export function drive(seconds, atOnce, work) {
  const end = performance.now() + seconds * 1000;
  return driveUntil(() => performance.now() > end, atOnce, work);
}

/**
 * Gives each contender's median rate over the rounds, the percentiles of all its calls, and microseconds of processor
 * time per call for each of its `meters`. A contender has `caller`, and may have `work` in place of a plain call, and
 * `settle`, which waits until it has nothing left to do that would fall into the next one's round.
 */
export async function alternate(contenders, { atOnce, rounds, seconds, warmUp }) {
  const entries = Object.entries(contenders).map(([name, contender]) => ({ name, contender, runs: [], used: {} }));
  for (let round = warmUp > 0 ? -1 : 0; round < rounds; round++) {
    for (const { contender, runs, used } of round % 2 === 0 ? entries : entries.toReversed()) {
      const { caller, work = () => caller.call(), meters = {}, settle } = contender;
      // V8 drops compiled code and heap from a process that has been idle, so each round has a run-up.
      if (round >= 0) await drive(seconds / 2, atOnce, work);
      const before = Object.values(meters).map((read) => read());
      const run = await drive(round < 0 ? warmUp : seconds, atOnce, work);
      caller.reconcile();
      await settle?.();
      await sleep(50);
      if (round < 0) continue;
      runs.push(run);
      Object.entries(meters).forEach(([name, read], at) => (used[name] = (used[name] ?? 0) + read() - before[at]));
    }
  }
  return Object.fromEntries(entries.map(({ name, runs, used }) => [name, summary(runs, used)]));
}

function summary(runs, used) {
  const times = runs.flatMap((run) => run.times);
  const rates = runs.map(({ rate }) => rate);
  return {
    calls: times.length,
    rate: median(rates),
    slowest: Math.min(...rates),
    fastest: Math.max(...rates),
    median: median(times),
    p99: percentile(times, 0.99),
    cpu: Object.fromEntries(Object.entries(used).map(([name, ms]) => [name, (ms * 1000) / times.length])),
  };
}
