/** Stray clicks, taps and keys in real Chromium. What was decided is read from the gateway, and not from the page. */
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { randomOf } from "../../faults/random.js";
import { startRecorder } from "../../support/servers/recorder.js";
import { ask, granted, marked, read, resume, statusOf, times } from "../../support/calls.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { describeNeeding } from "../../support/skip.js";
import { chromiumPath, launch, openConsole, violationsOf } from "../../support/browser.js";

const SEND = "mail__send";
/** The longest double click. No page may be decided on sooner. */
const SEEN = 500;

vi.setConfig({ testTimeout: 180_000, hookTimeout: 180_000 });

/**
 * Runs in each page. It tells the test of each form that is really sent, with how long the page had been drawn, and the
 * button had been in it, when the press began. It shares nothing with the page's own script.
 */
function witness() {
  const born = (globalThis.born = new WeakMap());
  let pressedAt = -Infinity;
  new MutationObserver(() => {
    for (const button of document.querySelectorAll("button")) {
      if (!born.has(button)) born.set(button, performance.now());
    }
  }).observe(document, { childList: true, subtree: true });
  for (const type of ["pointerdown", "keydown"]) {
    addEventListener(type, (event) => event.repeat || (pressedAt = event.timeStamp), true);
  }
  let button;
  addEventListener("submit", (event) => (button = event.submitter), true);
  addEventListener("formdata", ({ target }) => {
    const action = button.hasAttribute("formaction") ? button.formAction : target.action;
    console.debug(JSON.stringify({ action, age: pressedAt - born.get(button) }));
  });
}

describeNeeding(chromiumPath, "Chromium")("input that was meant for something else", () => {
  let browser, gateway, page, devtools, eli;
  const forms = [];

  beforeAll(async () => {
    const mail = await startRecorder();
    const mcpServers = { mail: mail.config, news: { ...mail.config, trust: "review" } };
    [browser, gateway] = await Promise.all([
      launch(),
      startGateway({ agents: { coder: {}, second: {}, third: {} }, mcpServers }),
    ]);
    eli = gateway.api("eli");
    page = await openConsole(browser, gateway, "dana", { hasTouch: true });
    await page.addInitScript(witness);
    devtools = await page.context().newCDPSession(page);
    page.on("console", (line) => line.type() === "debug" && forms.push(JSON.parse(line.text())));
  });

  afterEach(async () => {
    await page.mouse.move(0, 0);
    for (const { id } of (await read(gateway, "/approvals?status=pending")).items) await deny(id);
    expect(forms.splice(0).filter(({ age }) => !(age >= SEEN))).toEqual([]);
    expect(page.troubles.splice(0)).toEqual([]);
  });

  const waiting = () => ask(gateway, SEND, marked());
  const deny = (id) => eli.post(`/approvals/${id}/deny`);
  const button = (name) => page.getByRole("button", { name, exact: true });
  const sees = (text) => page.getByText(text).first().waitFor();
  const topOf = async (locator) => (await locator.boundingBox()).y;

  /** Waits until it takes input, and gives its middle. */
  async function ready(locator) {
    await locator.and(page.locator(":not([aria-disabled])")).waitFor();
    const { x, y, width, height } = await locator.boundingBox();
    return [x + width / 2, y + height / 2];
  }

  /**
   * Keeps the page's wait from ending, by holding back the frames that it counts from. So a press is early however slow
   * this machine is.
   */
  async function beforeReady(disturb, press) {
    await page.evaluate(() => {
      const [request, held] = [requestAnimationFrame, []];
      globalThis.requestAnimationFrame = (callback) => held.push(callback);
      globalThis.release = () => ((globalThis.requestAnimationFrame = request), held.at(-1)?.());
    });
    await disturb();
    await press();
    await page.evaluate(() => globalThis.release?.());
  }

  /*
   * These presses carry the time at which they were made, and are delivered once the button is ready, as they are by a
   * browser that has stalled. That is the hardest case, and it does not depend on this machine's speed.
   */
  async function dated(method, time, events) {
    for (const event of events) await devtools.send(`Input.${method}`, { timestamp: time / 1000, ...event });
  }
  const clickAt = ([x, y], time) =>
    dated(
      "dispatchMouseEvent",
      time,
      ["mousePressed", "mouseReleased"].map((type) => ({ type, x, y, button: "left", clickCount: 1 })),
    );
  const tapAt = ([x, y], time) =>
    dated("dispatchTouchEvent", time, [
      { type: "touchStart", touchPoints: [{ x, y }] },
      { type: "touchEnd", touchPoints: [] },
    ]);
  async function keysAt(keys, time) {
    for (const text of keys) {
      const key = { key: text === "\r" ? "Enter" : text, windowsVirtualKeyCode: text.toUpperCase().charCodeAt(0) };
      await dated("dispatchKeyEvent", time, [
        { type: "keyDown", text, ...key },
        { type: "keyUp", ...key },
      ]);
    }
  }

  /** Clicks `first`, and `gap` later, on the page that it leads to, `second`. */
  async function doubleClick(first, gap, second) {
    const point = await ready(first);
    await page.mouse.move(...point);
    const start = Date.now();
    await Promise.all([page.waitForEvent("load"), clickAt(point, start)]);
    await clickAt(await ready(second), start + gap);
    await sees("Nothing was done");
  }

  test("a double click on Next waiting call, or on a row, does not approve the call that it opens", async () => {
    const [settled, id] = [await waiting(), await waiting()];
    await deny(settled);
    await page.open(`calls/${settled}`);
    await doubleClick(page.locator("#next"), SEEN, button("Approve"));
    await page.open();
    await doubleClick(page.locator("[data-row]"), 200, button("Approve"));
    expect([forms, await statusOf(gateway, id)]).toEqual([[], "pending"]);
  });

  test("a note that is being typed while a colleague denies the call is kept, and decides nothing", async () => {
    const [id, next] = [await waiting(), await waiting()];
    await page.open(`calls/${id}`);
    await page.getByLabel("Note").click();
    await page.keyboard.type("Please ask An");
    await deny(id);
    await sees("Lift the denial");
    await page.keyboard.type("n a \nand a  lead\n");
    expect(await page.getByLabel("Your note (not sent)").inputValue()).toBe("Please ask Ann a \nand a  lead\n");
    expect(await violationsOf(page)).toEqual([]);

    await eli.post(`/approvals/${id}/lift`);
    await sees("eli lifted the denial");
    await page.keyboard.type("n");
    expect(await page.getByLabel("Your note").inputValue()).toMatch(/lead\nn$/);
    expect([forms, await statusOf(gateway, next)]).toEqual([[], "pending"]);
  });

  test("a note comes back with a refusal", async () => {
    const id = await waiting();
    await page.route("**/calls/*/approve", async (route) => (await deny(id), route.continue()), { times: 1 });
    await page.open(`calls/${id}`);
    await page.getByLabel("Note").fill("<b>Checked</b> by phone");
    await button("Approve").click();
    await sees("That could not be done");
    expect(await page.getByLabel("Your note").inputValue()).toBe("<b>Checked</b> by phone");
  });

  test("text that is typed outside a field, or ends with Enter in one, decides nothing", async () => {
    const id = await waiting();
    await page.open(`calls/${id}`);
    await ready(button("Approve"));
    for (const text of ["a ", "pizza\r", "add\r", "d \r", "ga\r", "and a line\r"]) {
      await page.locator("h1").click();
      await keysAt(text, Date.now());
    }
    expect(page.url()).toContain(id);
    await page.open(`calls/${id}/allow`);
    await ready(button("Allow"));
    await page.getByLabel("Most calls").pressSequentially("5\n ");
    expect([forms, await statusOf(gateway, id)]).toEqual([[], "pending"]);

    await page.open(`calls/${id}`);
    await ready(button("Deny"));
    await page.getByLabel("Note").click();
    for (const key of ["x", "Tab", "Tab", "Space"]) await page.keyboard.press(key);
    await sees("dana denied");
  });

  test("a click or a key that is held from before the page was ready does nothing", async () => {
    const id = await waiting();
    await page.open(`calls/${id}`);
    await page.mouse.move(...(await ready(button("Approve"))));
    const comeToFront = () => page.evaluate(() => dispatchEvent(new Event("focus")));
    for (const [device, key] of [[page.mouse], [page.keyboard, "Space"]]) {
      await button("Approve").focus();
      await beforeReady(comeToFront, () => device.down(key));
      await page.locator("#approve:not([aria-disabled])").waitFor();
      await device.up(key);
      await sees("Nothing was done");
    }
    await page.keyboard.down("Enter");
    await ready(button("Approve"));
    await button("Approve").focus();
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    expect([forms, await statusOf(gateway, id)]).toEqual([[], "pending"]);
  });

  test("a tab that comes to the front, Back, a new size and a new warning each start the wait anew", async () => {
    const args = marked();
    const twin = await granted(gateway, SEND, args, { agent: "second" });
    const id = await ask(gateway, SEND, args);
    await page.open(`calls/${id}`);
    const disturbances = [
      () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange"))),
      () => page.evaluate(() => dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true }))),
      () => page.setViewportSize({ width: 1280, height: 801 }),
      () => resume(gateway, twin, { agent: "second" }).then(() => sees("The identical call")),
    ];
    for (const disturb of disturbances) {
      const point = await ready(button("Approve"));
      await page.mouse.move(...point);
      const top = await topOf(button("Approve"));
      await beforeReady(disturb, async () => {
        await page.locator("#approve[aria-disabled]").waitFor({ state: "attached" });
        expect(await topOf(button("Approve"))).toBeCloseTo(top, -0.5);
        await page.mouse.click(...point);
        await page.touchscreen.tap(...point);
      });
    }
    expect([forms, await statusOf(gateway, id)]).toEqual([[], "pending"]);
    await button("Approve").tap();
    await sees("dana approved");
  });

  test("every button that decides starts out waiting", async () => {
    const [pending, denied, allowed] = await times(3, waiting);
    await deny(denied);
    const approved = await granted(gateway, SEND, marked());
    const lost = await granted(gateway, "mail__cut", marked());
    await resume(gateway, lost);
    const { digests } = await read(gateway, `/approvals/${allowed}`);
    const when = `args.mark == "${JSON.parse((await read(gateway, `/approvals/${allowed}`)).arguments_json).mark}"`;
    await eli.post(`/approvals/${allowed}/allow`, { intent_digest: digests.intent, when, for: "1h" });

    const frozen = await openConsole(browser, gateway, "dana");
    await frozen.addInitScript(() => (globalThis.requestAnimationFrame = () => 0));
    const posts = [];
    frozen.on("request", (sent) => sent.method() === "POST" && posts.push(sent.url()));
    const calls = [pending, `${pending}/allow`, denied, approved, allowed, lost].map((path) => `calls/${path}`);
    const pressed = [];
    for (const path of [...calls, "allowances", "stops", "servers"]) {
      await frozen.open(path);
      const buttons = frozen.locator("main form[method=post] button");
      pressed.push(...(await buttons.evaluateAll((all) => all.map((each) => (each.click(), each.textContent.trim())))));
    }
    await frozen.open(`together?${pending}=on`);
    await frozen.locator("main [type=checkbox]").evaluate((tick) => tick.checked || tick.click());
    pressed.push(await frozen.locator("#approve-ticked").evaluate((each) => (each.click(), each.textContent)));
    await frozen.close();
    expect(pressed).toEqual(
      expect.arrayContaining(
        ["Approve", "Deny", "Allow", "Lift the denial", "Revoke", "Deny this one", "Revoke the allowance"].concat([
          "It ran",
          "It did not run",
          "Not run: approve it again",
          "Stop everything",
          "Stop",
          "Pin news as shown",
          "Approve 1 call",
        ]),
      ),
    );
    expect(posts).toEqual([]);
  });

  test("without the script, a button appears after its page, and then works", async () => {
    const id = await waiting();
    const plain = await openConsole(browser, gateway, "dana", { javaScriptEnabled: false });
    await plain.open(`calls/${id}`);
    const approve = plain.locator("#approve");
    const delay = await approve.evaluate((each) => getComputedStyle(each).animationDuration);
    expect(parseFloat(delay) * 1000).toBeGreaterThan(SEEN);
    await eventually(() => approve.isVisible(), { interval: 100 });
    await approve.click({ force: true });
    await eventually(async () => (await statusOf(gateway, id)) === "approved");
  });

  test("a stop leaves each switch where it was, and a double click does not lift it", async () => {
    await page.open("stops");
    const point = await ready(button("Stop agent second"));
    const under = () => page.evaluate(([x, y]) => document.elementFromPoint(x, y).closest("button")?.ariaLabel, point);
    await page.mouse.move(...point);
    await gateway.api("dana").post("/stops", { scope: "agent", name: "coder" });
    await sees("Calls of agent coder are stopped");
    expect(await under()).toBe("Stop agent second");

    await doubleClick(button("Stop agent second"), 350, button("Lift the stop on agent second"));
    expect((await read(gateway, "/stops")).items).toHaveLength(2);
    expect(await under()).toBe("Lift the stop on agent second");
    for (const name of ["second", "coder"]) {
      await button(`Lift the stop on agent ${name}`).click();
      await button(`Stop agent ${name}`).waitFor();
    }
    expect((await read(gateway, "/stops")).items).toEqual([]);
  });

  test("rows stay where they are under the pointer, and take their order when asked", async () => {
    const [old, hovered, above] = [await waiting(), await waiting(), await waiting()];
    await page.open();
    const row = (id) => page.locator(`#call-${id}`);
    const order = () => page.locator("[data-row]").evaluateAll((rows) => rows.map(({ id }) => id.slice(5)));
    await row(hovered).hover();
    const top = await topOf(row(hovered));
    await Promise.all([deny(above), deny(hovered)]);
    const added = await waiting();
    await row(added).waitFor();
    expect([await order(), await topOf(row(hovered))]).toEqual([[above, hovered, old, added], top]);
    expect(await violationsOf(page)).toEqual([]);
    await button("1 new").click();
    await eventually(async () => expect(await order()).toEqual([added, old]));
  });

  test("a page on which nothing has changed keeps its buttons ready, beside others that are folded away", async () => {
    const other = await openConsole(browser, gateway, "dana");
    await other.addInitScript(() => (globalThis.setInterval = (tick) => (globalThis.tick = tick)));
    await other.open("stops");
    // Reading every button's role is what has headless Chromium move the folded ones.
    const stop = other.getByRole("button", { name: "Stop everything" });
    await stop.and(other.locator(":not([aria-disabled])")).waitFor();
    expect(await stop.evaluate((each) => (globalThis.tick(), each.ariaDisabled))).toBeNull();
  });

  test("a notice that appears above a form leaves its button under the pointer", async () => {
    const other = await openConsole(browser, gateway, "dana");
    await other.open(`calls/${await waiting()}/change`);
    const review = other.getByRole("button", { name: "Review" });
    await review.hover();
    const top = await topOf(review);
    await other.context().clearCookies();
    await other.getByText("You are signed out").waitFor();
    expect(Math.abs((await topOf(review)) - top)).toBeLessThan(1);
  });

  test("a note is kept when the session ends", async () => {
    const other = await openConsole(browser, gateway, "dana");
    await other.open(`calls/${await waiting()}`);
    await other.getByLabel("Note").fill("Half written");
    await other.context().clearCookies();
    await other.getByText("Copy your note").waitFor();
    expect(await other.getByLabel("Note").inputValue()).toBe("Half written");
    await other.close();
  });

  test("under seeded random clicks, taps and keys, the gateway records the deliberate ones and no other", async () => {
    const random = randomOf(process.env.SEED ?? 1, "unseen");
    const ids = await times(12, waiting);
    const expected = {};
    const arrivals = [
      (id) => page.open(`calls/${id}`),
      async (id) => {
        await page.open();
        await Promise.all([page.waitForEvent("load"), page.locator(`#call-${id}`).click()]);
      },
      async (id) => {
        await page.open(`calls/${id}`);
        await page.open("unknown");
        await page.goBack();
      },
      async (id) => {
        await page.open(`calls/${id}`);
        await deny(id);
        expected[id] = "denied by eli";
        await sees("Lift the denial");
      },
    ];
    const presses = [
      async (target, time) => clickAt(await ready(target), time),
      async (target, time) => tapAt(await ready(target), time),
      async (target, time) => (await ready(target), await target.focus(), keysAt(random.pick(["\r", " "]), time)),
      async (target, time) => (await ready(target), keysAt(random.pick(["a\r", "d\r", "a "]), time)),
    ];
    for (const id of ids) {
      expected[id] = "pending";
      await random.pick(arrivals)(id);
      const target = random.pick(await page.locator("#decision button").all());
      const appeared = await target.evaluate((each) => performance.timeOrigin + globalThis.born.get(each));
      await random.pick(presses)(target, appeared + random.between(0, SEEN));
      if (expected[id] !== "pending" || random.chance(0.7)) continue;
      await button("Approve").click();
      await sees("dana approved");
      expected[id] = "approved";
    }

    const records = await Promise.all(ids.map((id) => read(gateway, `/approvals/${id}`)));
    const fateOf = ({ status, closed_by, denied_until }) =>
      status === "denied" && Date.parse(denied_until) > Date.now() ? `denied by ${closed_by}` : status;
    expect(Object.fromEntries(records.map((record) => [record.id, fateOf(record)]))).toEqual(expected);
  });
});
