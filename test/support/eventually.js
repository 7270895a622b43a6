import { setTimeout as sleep } from "node:timers/promises";

/**
 * Calls `check` until it holds, and gives what it returned. It does not hold while it throws (so `expect` works in it)
 * or returns a falsy value, `undefined` included: a block of assertions must end with `return true`.
 *
 *     const approval = await eventually(async () => (await dana.get("/approvals")).body.items[0]);
 *     await eventually(() => expect(recorder.calls).toHaveLength(1));
 */
export async function eventually(check, { timeout = 30_000, interval = 20 } = {}) {
  const deadline = performance.now() + timeout;
  for (;;) {
    let cause;
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) {
      throw new Error(`Still not so after ${timeout} ms: ${cause?.message ?? check}`, { cause });
    }
    await sleep(interval);
  }
}
