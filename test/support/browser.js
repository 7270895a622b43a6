/** Debian's Chromium, or whichever CHROMIUM names, driven by Playwright. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { onCleanup } from "./cleanup.js";

/** The first draws no toolbar or tabs round its pages, and so costs less. */
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));

export const chromiumPath = process.env.CHROMIUM ?? NAMES.flatMap(onPath).find((path) => existsSync(path));

export async function launch() {
  const browser = await chromium.launch({ executablePath: chromiumPath, args: ["--disable-gpu"] });
  onCleanup(() => browser.close());
  return browser;
}

/**
 * A page in a profile of its own, signed in as `who` unless that is undefined. `page.troubles` gathers script errors,
 * CSP reports, dialogs and requests to anywhere but the gateway. `page.open(path)` goes to a page of the console.
 */
export async function openConsole(browser, gateway, who, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  onCleanup(() => context.close());
  const page = await context.newPage();
  const troubles = [];
  page.setDefaultTimeout(45_000);
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("dialog", (dialog) => (troubles.push(`dialog: ${dialog.message()}`), dialog.dismiss()));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && troubles.push(line.text()));
  page.on("request", (sent) => sent.url().startsWith(`${gateway.url}/`) || troubles.push(sent.url()));
  if (who) {
    await page.goto(`${gateway.url}/console/sign-in`);
    await page.fill("[name=token]", gateway.token(who));
    await page.keyboard.press("Enter");
    await page.waitForURL(`${gateway.url}/console/`);
  }
  return Object.assign(page, { troubles, open: (path = "") => page.goto(`${gateway.url}/console/${path}`) });
}

/** What axe finds on the page as it stands, with all of its default rules and WCAG 2.2's. */
export async function violationsOf(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  return page.evaluate(async () => {
    const options = { preload: false, resultTypes: ["violations"], rules: { "target-size": { enabled: true } } };
    const { violations } = await globalThis.axe.run(options);
    return violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html.slice(0, 120)).join(" | ")}`);
  });
}
