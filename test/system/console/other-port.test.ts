/** Chromium sends the console's cookie to a server on another port, which tries to use it. */
import { createServer } from "node:http";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { PAGES } from "../../../gateway/console/pages.ts";
import { chromiumPath, launch, openConsole } from "../../support/browser.js";
import { startGateway } from "../../support/gateway.js";
import { listen } from "../../support/http.js";
import { ask, granted, marked, read, resume, sent } from "../../support/calls.js";
import { startRecorder } from "../../support/servers/recorder.js";
import { describeNeeding } from "../../support/skip.js";
import { fieldOf, signedIn, visitor } from "../../support/visitor.js";

vi.setConfig({ testTimeout: 180_000, hookTimeout: 180_000 });

describeNeeding(chromiumPath, "Chromium")("a server on another port", () => {
  let browser, gateway, mail, other, page;
  const received = [];

  beforeAll(async () => {
    mail = await startRecorder();
    [browser, gateway, other] = await Promise.all([
      launch(),
      startGateway({ mcpServers: { mail: mail.config } }),
      listen(createServer(({ headers }, response) => (received.push(headers), response.end("A dev server")))),
    ]);
    page = await openConsole(browser, gateway, "dana");
  });

  afterEach(() => expect(page.troubles.splice(0)).toEqual([]));

  /** Opens the other server in a new tab of that profile, and gives the cookie that it was sent. */
  async function cookieSentBy(profile) {
    const tab = await profile.context().newPage();
    received.length = 0;
    await tab.goto(`${other.url}/console/`);
    expect(await tab.evaluate(() => localStorage.length)).toBe(0);
    await tab.close();
    expect(received[0].cookie).toMatch(/^onceover_/);
    return received[0].cookie;
  }

  /** Reads a waiting call and approves it, with whatever the cookie leads to. */
  async function replay(cookie) {
    const args = marked();
    const id = await ask(gateway, "mail__send", args);
    const shown = await visitor(gateway, { cookie }).get(`/calls/${id}`);
    const form = { intent_digest: (await read(gateway, `/approvals/${id}`)).digests.intent };
    await visitor(gateway, { cookie, csrf: fieldOf(shown, "csrf") }).post(`/calls/${id}/approve`, form);
    if ((await read(gateway, `/approvals/${id}`)).status === "approved") await resume(gateway, id);
    return { hasRead: shown.text.includes(args.mark), runs: sent(mail, args).length };
  }

  test("can neither read nor approve with the cookie of a sign-in by token or by link", async () => {
    expect(await replay(await cookieSentBy(page))).toEqual({ hasRead: false, runs: 0 });

    const linked = await openConsole(browser, gateway);
    await linked.goto(gateway.url + (await gateway.api("eli").post("/console-links")).body.path);
    await linked.getByRole("button", { name: "Continue as eli" }).click();
    await linked.getByRole("button", { name: "Sign out" }).waitFor();
    expect(await replay(await cookieSentBy(linked))).toEqual({ hasRead: false, runs: 0 });
  });

  test("can do both with the cookie of a sign-in without script, as the docs warn", async () => {
    const plain = await openConsole(browser, gateway, "dana", { javaScriptEnabled: false });
    expect(await replay(await cookieSentBy(plain))).toEqual({ hasRead: true, runs: 1 });
  });

  test("is a stranger on every page, whatever key it offers, and is given no better cookie", async () => {
    const cookie = await cookieSentBy(page);
    const eli = await openConsole(browser, gateway, "eli");
    const keys = [undefined, "", "A".repeat(22), await eli.locator("[name=csrf]").first().inputValue()];
    for (const key of [...keys, (await signedIn(gateway, "eli")).csrf]) {
      const thief = visitor(gateway, { cookie, csrf: key });
      for (const { method, path, who } of PAGES) {
        const url = path.replace(/:\w+/, "x");
        const answer = await (method === "GET" ? thief.get(url, { "onceover-session-key": key }) : thief.post(url));
        expect([fieldOf(answer, "csrf"), answer.headers["set-cookie"]], path).toEqual([undefined, undefined]);
        if (method === "POST" && who !== "anyone") expect(answer.status, path).toBe(401);
      }
    }
    await page.open();
    expect(await page.locator(".who bdi").innerText()).toBe("dana");
  });

  test("the approver's links work in a new tab, which never draws anything but the page", async () => {
    const id = await ask(gateway, "mail__send", marked());
    const tab = await page.context().newPage();
    await tab.addInitScript(() => {
      requestAnimationFrame(() => (globalThis.firstFrame = document.querySelector("#approve") !== null));
    });
    await tab.goto(`${gateway.url}/console/calls/${id}#main`);
    await tab.waitForFunction(() => "firstFrame" in globalThis);
    expect(await tab.evaluate(() => globalThis.firstFrame)).toBe(true);
    expect(tab.url()).toBe(`${gateway.url}/console/calls/${id}#main`);
    // Chromium never closes a tab that it is told to close just as the next page arrives.
    await Promise.all([tab.waitForEvent("load"), tab.click("#approve")]);
    expect((await read(gateway, `/approvals/${id}`)).status).toBe("approved");
    await tab.close();

    await page.open("sign-in");
    expect(page.url()).toBe(`${gateway.url}/console/`);
  });

  test("a certificate's address still downloads it", async () => {
    await page.open(`calls/${await granted(gateway, "mail__send", marked())}`);
    const path = await page.locator('a[download][href*="certificates"]').first().getAttribute("href");
    const [download] = await Promise.all([page.waitForEvent("download"), page.open(path)]);
    expect(download.suggestedFilename()).toMatch(/^certificate-\w{8}\.json$/);
  });

  test("an approver who has lost the key signs in again, and signing out ends the session", async () => {
    const eli = await openConsole(browser, gateway, "eli");
    await eli.evaluate(() => localStorage.clear());
    await eli.open("history");
    expect(eli.url()).toBe(`${gateway.url}/console/sign-in?next=history`);
    // The browser moves the focus there with its next frame.
    await eli.locator("[name=token]:focus").waitFor();
    await eli.keyboard.type(`${gateway.token("eli")}\n`);
    await eli.waitForURL(/console\/history$/);

    const key = { "onceover-session-key": await eli.locator("[name=csrf]").first().inputValue() };
    const both = visitor(gateway, { cookie: await cookieSentBy(eli) });
    expect((await both.get("/history", key)).status).toBe(200);
    await eli.getByRole("button", { name: "Sign out" }).click();
    await eli.waitForURL(/sign-in$/);
    expect((await both.get("/history", key)).status).toBe(303);
  });
});
