/** The console in real Chromium, with the official client waiting on the other side. */
import { readFileSync } from "node:fs";
import { verifyEvidence } from "onceover";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { startRecorder, TOOLS } from "../../support/servers/recorder.js";
import { ask, blocked, decide, granted, heldAs, marked, naming, read, resume, sent, sql } from "../../support/calls.js";
import { connectClient, decisionOf, textOf } from "../../support/clients.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { describePostgres, hasPostgres } from "../../support/postgres.js";
import { describeNeeding } from "../../support/skip.js";
import { chromiumPath, launch, openConsole, violationsOf } from "../../support/browser.js";

const HOSTILE = `"'></textarea></title><img id=planted src=x onerror=alert(1)><script>alert(2)</script>`;
const SLOW = { timeout: 180_000 };
const describeBrowser = hasPostgres
  ? describeNeeding(chromiumPath, "Chromium (install it, or set CHROMIUM)")
  : describePostgres;

vi.setConfig({ testTimeout: SLOW.timeout });

describeBrowser("in a browser", () => {
  let browser, gateway, mail, page, client;

  beforeAll(async () => {
    mail = await startRecorder({ tools: [...TOOLS, ...["pay", HOSTILE].map((name) => ({ ...TOOLS[0], name }))] });
    [browser, gateway] = await Promise.all([
      launch(),
      startGateway({
        agents: { coder: {}, patient: { hold: "150s" } },
        mcpServers: { mail: mail.config, billing: { type: "external" } },
        rules: [
          { name: "payments", tools: ["mail/pay"], action: "approve", quorum: 2 },
          { tools: ["mail/cut", "mail/read"], action: "allow" },
        ],
      }),
    ]);
    page = await openConsole(browser, gateway, "dana");
    client = await connectClient(gateway.mcpUrl("mail"), { token: gateway.token("patient") });
  });

  afterEach(() => expect(page.troubles.splice(0)).toEqual([]));

  const call = (name, args) => client.callTool({ name, arguments: args }, undefined, SLOW);
  const press = (name, on = page) => on.getByRole("button", { name, exact: true }).click();
  const sees = (text, on = page) => on.getByText(text).first().waitFor();
  const textIn = (selector) => page.locator(selector).innerText();

  test("a page that is not looked at raises a desktop notification, once the person has asked for them", async () => {
    const other = await openConsole(browser, gateway, "eli");
    await other.addInitScript(() => {
      document.hasFocus = () => false;
      globalThis.Notification = class extends EventTarget {
        static permission = "default";
        static requestPermission = async () => (this.permission = "granted");
        constructor(_title, { body }) {
          super();
          globalThis.raised = body;
        }
      };
    });
    await other.open();
    await press("Notify me of new calls", other);
    await other.locator("#notify-me").waitFor({ state: "hidden" });
    const id = await ask(gateway, "mail__send", marked());
    expect(await eventually(() => other.evaluate(() => globalThis.raised))).toBe("A call waits for approval");
    await gateway.api("dana").post(`/approvals/${id}/deny`);
    await other.close();
  });

  test("a call appears with no reload, is approved from the keyboard, and runs once", async () => {
    await page.open();
    await sees("Nothing is waiting");
    await page.evaluate(() => (globalThis.isSamePage = true));
    const args = marked({ to: "ann" });
    const answer = call("send", args);
    await page.locator("[data-row]").waitFor();
    expect(await page.evaluate(() => globalThis.isSamePage)).toBe(true);
    expect(await page.title()).toMatch(/^\(1\) /);
    expect(await textIn("[data-row]")).toMatch(/ left$/);

    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await page.waitForURL(/calls\//);
    await page.locator("#approve:not([aria-disabled])").waitFor();
    await page.keyboard.press("a");
    expect(sent(mail, args)).toHaveLength(0);
    await page.keyboard.press("Enter");
    expect(decisionOf(await answer).status).toBe("EXECUTED");
    await sees("Ran once");
    expect(sent(mail, args)).toHaveLength(1);

    await eventually(async () => (await page.locator("[data-valid=true]").count()) === 4);
    const [download] = await Promise.all([page.waitForEvent("download"), page.locator("a[download]").last().click()]);
    const keys = await read(gateway, "/keys");
    expect(await verifyEvidence("mcp_outcome", readFileSync(await download.path(), "utf8"), { keys })).toMatchObject({
      valid: true,
    });

    await page.open(`calls/${await ask(gateway, "mail__send", args)}`);
    await sees("The identical call ran");
  });

  test("a denial's note reaches the agent, and the denial can be lifted", async () => {
    const args = marked();
    const answer = call("send", args);
    await page.open(`calls/${await heldAs(gateway, args)}`);
    await page.getByLabel("Note").fill("Not on a Friday");
    await press("Deny");
    expect(textOf(await answer)).toMatch(/approval_denied[^]*Not on a Friday/);
    await press("Lift the denial");
    await sees("dana lifted the denial");
    expect(
      (await gateway.api("patient").post("/approvals", { server: "mail", tool: "send", arguments: args })).status,
    ).toBe(201);
    expect(sent(mail, args)).toHaveLength(0);
  });

  test("a revoked approval does not run", async () => {
    const args = marked();
    const id = await granted(gateway, "mail__send", args);
    await page.open(`calls/${id}`);
    await press("Revoke");
    await sees("dana revoked it");
    expect((await resume(gateway, id)).decision).toMatchObject(blocked("approval_revoked"));
    expect(sent(mail, args)).toHaveLength(0);
  });

  test("an edit is kept through an error, is reviewed, and runs when the agent resumes it", async () => {
    const args = marked({ to: "everyone" });
    const answer = call("send", args);
    await page.open(`calls/${await heldAs(gateway, args)}`);
    await page.keyboard.press("e");
    const editor = page.getByLabel("Arguments, as JSON");
    const edited = (await editor.inputValue()).replace("everyone", "ann");
    await editor.fill(`${edited},`);
    await press("Review");
    await page.locator(".notice.bad").waitFor();
    await page.waitForLoadState();
    expect(await editor.inputValue()).toBe(`${edited},`);
    await editor.fill(edited);
    await press("Review");
    await sees("Your changes");
    await page.waitForLoadState();
    expect([await textIn("del"), await textIn("ins")]).toEqual(["everyone", "ann"]);
    expect(await violationsOf(page)).toEqual([]);
    await press("Approve the edited call");
    await sees("What dana changed");

    const [, approval_id] = /"approval_id": "(.+?)"/.exec(textOf(await answer));
    expect(decisionOf(await call("onceover__resume", { approval_id })).status).toBe("EXECUTED");
    expect(sent(mail, args).map((each) => each.arguments.to)).toEqual(["ann"]);
  });

  test("a quorum of two needs a second person, who keeps what they have typed", async () => {
    const args = marked();
    const answer = call("pay", args);
    const path = `calls/${await heldAs(gateway, args)}`;
    const other = await openConsole(browser, gateway, undefined, { viewport: { width: 390, height: 800 } });
    await other.open(path);
    expect(await violationsOf(other)).toEqual([]);
    await other.getByLabel("Approver's token").fill(gateway.token("eli"));
    await press("Sign in", other);
    await other.getByLabel("Note").fill("Checked");

    await page.open(path);
    await press("Approve");
    await sees("Your vote is in");
    await sees("1 of 2 votes", other);
    expect(sent(mail, args)).toHaveLength(0);
    await press("Approve", other);
    expect(decisionOf(await answer).status).toBe("EXECUTED");
    await sees(/^Checked$/);
    expect(sent(mail, args)).toHaveLength(1);
  });

  test("resolving an unknown outcome frees its call", async () => {
    const args = marked();
    expect(decisionOf(await call("cut", args)).status).toBe("OUTCOME_UNKNOWN");
    expect(decisionOf(await call("cut", args))).toMatchObject(blocked("outcome_unresolved"));
    await page.open("unknown");
    await page.locator("[data-row]").click();
    await sees(args.mark);
    await press("It did not run");
    await sees("dana found that it did not run");
    await call("cut", args);
    expect(sent(mail, args)).toHaveLength(2);
  });

  test("history finds a mismatch as one types, and shows what differed", async () => {
    const args = marked({ amount: 10 });
    await decide(gateway, "mail__send", { ...args, amount: 1000 }, naming(await granted(gateway, "mail__send", args)));
    await page.open("history");
    await page.keyboard.press("/");
    await page.keyboard.type("mismatch");
    await eventually(async () => (await page.locator("[data-row]").count()) === 1);
    await page.locator("[data-row]").click();
    await sees("Tool and arguments: differed");
    expect([await textIn("del"), await textIn("ins")]).toEqual(["10", "1000"]);
  });

  test("a certificate that was altered in the database fails in the browser", async () => {
    const { execution_id, certificates } = await decide(gateway, "mail__read", marked());
    // Once it is in the log, so that only the page meets the altered bytes.
    await gateway.api("dana").get("/evidence");
    const alter =
      "update onceover.certificates set body = convert_to(replace(convert_from(body, 'utf8'), 'SUCCEEDED', 'FAILED'), 'utf8') where content_hash = $1";
    await sql(gateway, alter, certificates[1]);
    await page.open(`calls/${execution_id}`);
    await sees("Not valid: content_hash_mismatch");
  });

  test("the stop switch, on a phone, blocks calls until it is lifted", async () => {
    const args = marked();
    await page.setViewportSize({ width: 390, height: 800 });
    await page.open();
    await press("More");
    expect(await violationsOf(page)).toEqual([]);
    await page.getByRole("link", { name: "Stop", exact: true }).click();
    await press("Stop everything");
    await sees("All calls are stopped");
    expect(decisionOf(await call("read", args))).toMatchObject(blocked("stopped"));
    expect(sent(mail, args)).toHaveLength(0);
    await press("Lift the stop on everything");
    await page.getByRole("button", { name: "Stop everything" }).waitFor();
    expect(decisionOf(await call("read", args)).status).toBe("EXECUTED");
  });

  test("markup stays text in every field, and every page fits a phone and passes axe, light and dark", async () => {
    const options = { server: "mail", meta: { "onceover/session_id": HOSTILE } };
    const args = { [HOSTILE]: HOSTILE, list: [{ text: `${HOSTILE}\n\u202ep\u0430y ` }], long: "x".repeat(400) };
    const first = await ask(gateway, HOSTILE, { list: [{ text: "a\nb" }] }, options);
    await gateway.api("eli").post(`/approvals/${first}/deny`, { note: HOSTILE });
    const id = await ask(gateway, HOSTILE, args, options);
    await gateway.call(HOSTILE, { [HOSTILE]: 1 }, { ...options, ...naming(id) });
    const external = { server: "billing", tool: HOSTILE, attributes: { [HOSTILE]: HOSTILE } };
    const withAttributes = (await gateway.api("coder").post("/approvals", external)).body.id;
    await gateway.api("coder").post("/executions", { server: HOSTILE, tool: HOSTILE });
    await gateway.api("dana").post("/stops", { scope: "server", name: "billing", note: HOSTILE });
    const [block] = (await read(gateway, "/history?status=blocked")).items;

    const query = encodeURIComponent(HOSTILE);
    const calls = [first, id, withAttributes, `${id}/change`].map((path) => `calls/${path}`);
    for (const path of [
      "",
      `history?q=${query}`,
      `?agent=${query}`,
      ...calls,
      `blocks/${block.id}`,
      "unknown",
      "overview",
      "stops",
      "servers",
      "nowhere",
    ]) {
      await page.open(path);
      expect(await page.locator("#planted, body script").count(), path).toBe(0);
      if (path === `calls/${id}`) {
        expect(await textIn("h1")).toContain(HOSTILE);
        expect(await page.locator(".arguments mark").allInnerTexts()).toEqual(["U+202E", "\u0430U+0430"]);
      }
      for (const [width, colorScheme] of [
        [390, "dark"],
        [1280, "light"],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        expect(await violationsOf(page), `${path} at ${width}`).toEqual([]);
        expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(width);
      }
    }
    await page.evaluate(() => document.body.append(document.createElement("input")));
    expect((await violationsOf(page)).join()).toContain("label");
  }, 400_000);
});
