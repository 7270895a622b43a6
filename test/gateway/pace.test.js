import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Pace } from "../../dist/gateway/relay/pace.js";

const MB = 1e6;
let spent;

/** The clock is the fake timers', plus the time that work has pretended to take. */
beforeEach(() => {
  spent = 0;
  vi.useFakeTimers({ toFake: ["setTimeout", "setImmediate", "Date"] });
  vi.spyOn(performance, "now").mockImplementation(() => Date.now() + spent);
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

/** How long it waited for its turn, which then takes `work` milliseconds. */
async function waited(turn, work = 0) {
  const asked = performance.now();
  const taken = turn().then(() => [performance.now() - asked, (spent += work)]);
  await vi.runAllTimersAsync();
  return (await taken)[0];
}

test("while small calls are served, a large message waits in proportion to the work on the last one", async () => {
  const pace = new Pace();
  await waited(() => pace.answer(100, 100));
  expect(await waited(() => pace.request(MB), 20)).toBe(0);
  expect(await waited(() => pace.request(100))).toBe(0);
  expect(await waited(() => pace.answer(MB, 100), 20)).toBe(60);
  expect(await waited(() => pace.request(MB))).toBe(200);
});

test("with no small call about, large ones do not wait, whichever half of them is large", async () => {
  const pace = new Pace();
  for (const [request, answer] of [
    [MB, 100],
    [100, MB],
    [MB, MB],
  ]) {
    expect(await waited(() => pace.request(request), 20)).toBe(0);
    expect(await waited(() => pace.answer(answer, request), 20)).toBe(0);
  }
});

test("however busy the small calls are, no message waits for more than a second", async () => {
  const pace = new Pace();
  await waited(() => pace.request(64 * MB), 5000);
  for (let at = 0; at < 3000; at += 100) setTimeout(() => void pace.answer(100, 100), at);
  void pace.answer(100, 100);
  expect(await waited(() => pace.request(MB))).toBe(1000);
});
