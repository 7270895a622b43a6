/** The inbox in real Chromium, on a phone and on a desk. What was decided is read from the gateway. */
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { chromiumPath, launch, openConsole, violationsOf } from "../../support/browser.js";
import { ask, audit, marked, read, resume, sent, sql, statusOf, times } from "../../support/calls.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { startRecorder, TOOLS } from "../../support/servers/recorder.js";
import { describeNeeding } from "../../support/skip.js";
import { signedIn } from "../../support/visitor.js";

const SCREENS = {
  phone: { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true, colorScheme: "dark" },
  desk: { viewport: { width: 1280, height: 800 }, hasTouch: true },
};
/** Six take in every kind of call, and a denial. Each waits out the guard against stray taps. Try `CALLS=30`. */
const CALLS = Number(process.env.CALLS ?? 6);
const NAMES = ["write_file", "email", "refund", "run", "pay", "wire", "sign"];

vi.setConfig({ testTimeout: 300_000, hookTimeout: 180_000 });

describeNeeding(chromiumPath, "Chromium")("the inbox", () => {
  let gateway, work;
  const pages = {};

  beforeAll(async () => {
    const tools = NAMES.map((name) => ({ name, description: `Does ${name}.`, inputSchema: { type: "object" } }));
    const look = { ...TOOLS[0], name: "look", annotations: { readOnlyHint: true } };
    work = await startRecorder({ tools: [...tools, look], world: { 4711: { paid: "49.90" } } });
    const escalate = { after: "30m", approvers: ["dana"] };
    const state = { payment: { tool: "work/look", args: { id: "args.payment_id" } } };
    const config = {
      agents: { coder: {}, second: {} },
      mcpServers: { work: work.config },
      rules: [
        { name: "refunds", tools: ["work/refund"], action: "approve", state },
        { name: "payments", tools: ["work/pay"], action: "approve", quorum: 2 },
        { name: "wires", tools: ["work/wire"], action: "approve", approvers: ["eli"], ttl: "1h", escalate },
        { name: "contracts", tools: ["work/sign"], action: "approve", requirePasskey: true },
      ],
    };
    const [browser] = await Promise.all([launch(), startGateway(config).then((started) => (gateway = started))]);
    for (const [name, screen] of Object.entries(SCREENS))
      pages[name] = await openConsole(browser, gateway, "dana", screen);
  });

  afterEach(async () => {
    for (const page of Object.values(pages)) {
      expect(page.troubles.splice(0)).toEqual([]);
      await page.open("assets/icon.svg");
    }
    const { items } = await read(gateway, "/approvals?status=pending&limit=1000");
    await Promise.all(items.map(({ id }) => deny(id)));
  });

  const deny = (id) => gateway.api("eli").post(`/approvals/${id}/deny`);
  const waiting = (tool, args, options) => ask(gateway, `work__${tool}`, marked(args), options);
  const order = (page) => page.locator("[data-row]").evaluateAll((rows) => rows.map(({ id }) => id.slice(5)));
  const shot = (page, name) =>
    process.env.SHOTS && page.screenshot({ path: `${process.env.SHOTS}/${name}-${page.viewportSize().width}.png` });

  /** Every fifth is several screens long. */
  const MIXED = [
    (n) => ["write_file", { path: `/home/ann/shop/src/cart/total-${n}.ts`, content: "export {};\n" }],
    (n) => ["email", { to: `customer${n}@example.com`, subject: "Your invoice", body: "Dear customer,\nthank you." }],
    (n) => ["refund", { payment_id: "4711", amount: n + 0.5, currency: "eur" }],
    (n) => ["run", { command: `npm test -- cart-${n}` }],
    (n) => ["write_file", { path: `/home/ann/shop/docs/page-${n}.md`, content: `Line of page ${n}.\n`.repeat(150) }],
  ];
  const mixed = (n) => waiting(...MIXED[n % MIXED.length](n));

  /** Taps where the control is now, and fails if that is off the screen or covered. It never scrolls. */
  async function tap(page, selector) {
    const control = page.locator(`${selector}:not([aria-disabled])`);
    await control.waitFor();
    const [x, y, isInReach] = await control.evaluate((element) => {
      const { left, top, width, height } = element.getBoundingClientRect();
      const middle = [left + width / 2, top + height / 2];
      return [...middle, element.contains(document.elementFromPoint(...middle))];
    });
    expect(isInReach, `${selector} on ${page.url()}`).toBe(true);
    await Promise.all([page.waitForEvent("load"), page.touchscreen.tap(x, y)]);
  }

  test("a row says what its call acts on, however large, and the filter finds it by that", async () => {
    const path = "/home/ann/shop/src/cart/Total.ts";
    const [file, , email] = [
      await waiting("write_file", { content: "x".repeat(200_000), path }),
      await mixed(2),
      await mixed(1),
    ];
    const dana = await signedIn(gateway, "dana");
    const found = async (q) => [...(await dana.get(`/?q=${q}`)).text.matchAll(/id="call-(.+?)"/g)].map(([, id]) => id);
    expect((await dana.get("/")).text).toMatch(/to customer1@example\.com.*2\.5 EUR.*…\/src\/cart\/Total\.ts/s);
    expect(await found("cart/total")).toEqual([file]);
    expect(await found("coder+customer1@")).toEqual([email]);
    expect(await found("second+customer1@")).toEqual([]);
  });

  test("next passes over what I may not decide or have voted for, skips, and follows an escalation", async () => {
    const [wire, paid, first, second] = [await waiting("wire"), await waiting("pay"), await mixed(0), await mixed(1)];
    await gateway.approve(paid);
    const dana = await signedIn(gateway, "dana");
    const next = async (after = "") => (await dana.get(`/next?after=${after}`)).headers.location.split("/").at(-1);
    expect((await dana.get("/")).text).toMatch(/Your vote is in.*1 of 2 votes.*For eli/s);
    expect([await next(), await next(first), await next(second)]).toEqual([first, second, first]);
    await deny(second);
    expect(await next(first)).toBe("");
    await sql(gateway, "update onceover.approvals set created_at = created_at - interval '31 min' where id = $1", wire);
    expect(await next()).toBe(wire);
    expect((await dana.get("/")).text).not.toContain("For eli");
  });

  test("a vote among several is refused for its own call alone", async () => {
    const ids = [await mixed(0), await mixed(1), await waiting("wire"), await waiting("sign"), await mixed(3)];
    const digests = await Promise.all(ids.map(async (id) => (await read(gateway, `/approvals/${id}`)).digests.intent));
    const form = Object.fromEntries(ids.map((id, index) => [id, digests[index === 1 ? 0 : index]]));
    const dana = await signedIn(gateway, "dana");
    expect((await dana.post("/together", form)).text).toContain("You approved 2 of 5 calls");
    const statuses = await Promise.all(ids.map((id) => statusOf(gateway, id)));
    expect(statuses).toEqual(["approved", "pending", "pending", "pending", "approved"]);
  });

  test("among several, a call has every word of its own page's warnings, evidence and details", async () => {
    const more = { payment_id: "4711", to: "ann@p\u0430ypal.com" };
    await waiting("refund", { ...more, amount: 1 });
    const id = await waiting("refund", { ...more, amount: 2 });
    const page = pages.desk;
    const textsOf = (selector) =>
      page.locator(selector).evaluateAll((all) => {
        for (const time of document.querySelectorAll("time")) time.remove();
        return all.map((each) => each.textContent);
      });
    await page.open(`calls/${id}`);
    const parts = await textsOf("#warnings, .evidence section, .request");
    expect(parts.join()).toMatch(/look-alike.*49\.90.*Does refund.*last asked.*refunds/s);
    await page.open(`together?${id}=on`);
    const [together] = await textsOf("article");
    for (const part of parts) expect(together).toContain(part);
  });

  test("a warning that comes later takes a tick away, and so does a colleague's denial", async () => {
    const page = pages.desk;
    const args = marked();
    const twin = await ask(gateway, "work__run", args, { agent: "second" });
    const [warned, denied] = [await ask(gateway, "work__run", args), await waiting("run")];
    await page.open(`together?${warned}=on&${denied}=on`);
    await page.locator(`#tick-${warned}:checked`).waitFor();
    await page.locator(`#call-${denied} > header`).evaluate((header) => header.scrollIntoView());
    await page.locator(`#tick-${denied}:checked`).uncheck();
    await page.getByRole("button", { name: "Approve 1 call", exact: true }).waitFor();
    await page.locator(`#tick-${denied}`).check();
    await page.getByRole("button", { name: "Approve 2 calls" }).waitFor();
    await gateway.approve(twin);
    await Promise.all([resume(gateway, twin, { agent: "second" }), deny(denied)]);
    await page.getByText("The identical call").waitFor();
    await page.getByRole("button", { name: "None is ticked", disabled: true }).waitFor();
  });

  test("a banner moves no row on a phone, and a slow click outlasts an arrival", async () => {
    const [{ phone, desk }, id] = [pages, await mixed(0)];
    await Promise.all([phone.open(), desk.open()]);
    const topOf = async () => (await phone.locator(`#call-${id}`).boundingBox()).y;
    const top = await topOf();
    await gateway.api("dana").post("/stops", { scope: "agent", name: "second" });
    await Promise.all([phone, desk].map((page) => page.getByText("are stopped").waitFor()));
    expect(await topOf()).toBeCloseTo(top, -0.5);

    await desk.locator(`#call-${id}`).hover();
    await desk.mouse.down();
    await mixed(1);
    await desk.locator("#count-pending").getByText("2").waitFor();
    await Promise.all([desk.waitForURL(new RegExp(id)), desk.mouse.up()]);
    await gateway.api("dana").post("/stops/lift", { scope: "agent", name: "second" });
  });

  describe.each(Object.keys(SCREENS))("on a %s", (screen) => {
    test("rows, ticks and menus hold still while calls come and go", async () => {
      const page = pages[screen];
      const ids = [];
      for (const make of [
        () => mixed(0),
        () => waiting("wire", { amount: 9000, currency: "usd", to: "Acme" }),
        () => mixed(1),
        () => waiting("sign", { title: "Lease" }),
        () => mixed(2),
        () => waiting("pay", { amount: 120, currency: "eur" }),
      ])
        ids.unshift(await make());
      await page.open();
      await page.locator(`#tick-${ids[1]}`).tap();
      if (screen === "phone") await page.getByRole("button", { name: "More" }).tap();
      const boxes = () =>
        page
          .locator(`nav a, .more, #read-together, #start, ${ids.map((id) => `#call-${id}`).join()}`)
          .evaluateAll((all) => all.map((each) => JSON.stringify(each.getBoundingClientRect())));
      const before = await boxes();
      await Promise.all([deny(ids[3]), gateway.approve(ids[0], "eli")]);
      const added = (await times(6, mixed)).sort((a, b) => b.localeCompare(a));
      await page.getByRole("button", { name: "6 new" }).waitFor();
      expect(await boxes()).toEqual(before);
      expect(await page.locator(":checked[type=checkbox]").getAttribute("name")).toBe(ids[1]);
      if (screen === "phone") {
        expect(await page.getByRole("link", { name: "Servers" }).isVisible()).toBe(true);
        await page.keyboard.press("Escape");
      }
      await shot(page, "inbox");
      expect(await violationsOf(page)).toEqual([]);
      await page.getByRole("button", { name: "6 new" }).tap();
      await eventually(async () => expect(await order(page)).toEqual([...added, ...ids.toSpliced(3, 1)]));
      expect(await page.evaluate(() => scrollY)).toBe(0);
    });

    test("together, only calls that were seen are approved, each by its own vote and grant", async () => {
      const page = pages[screen];
      const args = marked({ command: "make deploy" });
      const unseen = await mixed(4);
      const [twin, first] = [
        await ask(gateway, "work__run", args, { agent: "second" }),
        await ask(gateway, "work__run", args),
      ];
      const [odd, refund, pay] = [
        await waiting("email", { to: "ann@p\u0430ypal.com" }),
        await mixed(2),
        await waiting("pay"),
      ];
      const [wire, sign] = [await waiting("wire"), await waiting("sign")];
      await page.open();
      await tap(page, "#read-together");
      expect(await page.locator("article").count()).toBe(6);
      await page.goto(`${page.url()}&${wire}=on&${sign}=on`);
      expect(await page.locator("#left-out").innerText()).toMatch(/wire.*For eli.*sign.*Needs a passkey/s);
      expect(await page.locator(`#call-${refund}`).innerText()).toMatch(/State.*49\.90/s);
      expect(await page.locator(`#call-${twin}`).innerText()).toContain("runs it twice");
      await shot(page, "together");
      for (const id of [pay, refund, odd, twin, first]) {
        await page.locator(`#call-${id} > header`).evaluate((header) => header.scrollIntoView());
        if (id !== odd && id !== twin) await page.locator(`#tick-${id}:checked`).waitFor();
      }
      await shot(page, "together-scrolled");
      expect(await violationsOf(page)).toEqual([]);
      await tap(page, "#approve-ticked");
      await page.getByText("You approved 3 calls").waitFor();
      await shot(page, "together-done");
      expect(await violationsOf(page)).toEqual([]);

      const records = await Promise.all(
        [refund, first, pay, odd, twin, unseen].map((id) => read(gateway, `/approvals/${id}`)),
      );
      expect(records.map(({ status, votes }) => `${status} ${votes.length}`)).toEqual(
        ["approved 1", "approved 1", "pending 1"].concat(Array(3).fill("pending 0")),
      );
      expect((await resume(gateway, first)).decision.status).toBe("EXECUTED");
      expect(sent(work, args)).toHaveLength(1);
      expect(await audit(gateway)).toMatchObject({ valid: true });
    });

    test(`${CALLS} mixed calls are cleared in two taps each, with no scrolling, while more arrive`, async () => {
      const page = pages[screen];
      const others = [await waiting("wire")];
      const ids = await times(Math.ceil((CALLS * 2) / 3), mixed);
      await page.open();
      const decided = {};
      for (let index = 0; index < CALLS; index++) {
        await tap(page, index === 0 ? "#start" : "#next");
        if (ids.length < CALLS) ids.push(await mixed(ids.length));
        if (index % 10 === 0) others.push(await waiting("wire"));
        const isDenied = index % 6 === 5;
        decided[page.url().split("/").at(-1)] = isDenied ? "denied" : "approved";
        await tap(page, isDenied ? "#deny" : "#approve");
      }
      const statuses = await Promise.all(ids.map(async (id) => [id, await statusOf(gateway, id)]));
      expect(Object.fromEntries(statuses)).toEqual(decided);
      expect((await read(gateway, "/approvals?status=pending")).items.map(({ id }) => id).sort()).toEqual(others);
    });
  });
});
