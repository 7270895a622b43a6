/** What an approver is shown of a change to a file, with the real filesystem server and the preset's rules. */
import { spawnSync } from "node:child_process";
import { readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { filesystem } from "../../../gateway/cli/init/presets/filesystem.ts";
import { proposalsOf } from "../../../gateway/cli/init/presets/preset.ts";
import { chromiumPath, launch, openConsole, violationsOf } from "../../support/browser.js";
import { ask, blocked, decide, granted, read, resume, statusOf } from "../../support/calls.js";
import { temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { describePostgres } from "../../support/postgres.js";
import { binPath, start } from "../../support/process.js";
import { referenceServer } from "../../support/servers/commands.js";
import { startSlack } from "../../support/servers/slack.js";
import { describeNeeding } from "../../support/skip.js";
import { signedIn } from "../../support/visitor.js";

const WRITE = "files__write_file";
const LONG = Array.from({ length: 300 }, (_, index) => `const value${index + 1} = keep(${index + 1});\n`).join("");
const CHANGED = LONG.replace("keep(150)", "drop(150)");
const listing = { tool: "files/list_directory", args: { path: "args.path" }, notFound: "^ENOENT" };
const FOLDERS = {
  name: "folders",
  tools: ["files/create_directory"],
  state: { listing },
  when: "state.listing == null",
  action: "allow",
};
const PHONE = { viewport: { width: 390, height: 800 } };
const hasScript = spawnSync("script", ["-qec", "true", "/dev/null"]).status === 0;

vi.setConfig({ testTimeout: 180_000, hookTimeout: 180_000 });

describePostgres("a change to a file", () => {
  let dir, gateway, slack;
  const deny = (id) => gateway.api("eli").post(`/approvals/${id}/deny`);
  function file(name, content) {
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  }

  beforeAll(async () => {
    dir = temporaryDir();
    slack = await startSlack({ UDANA: "dana" });
    const rules = proposalsOf(filesystem, "files").map(({ rule }) => rule);
    const changes = rules.at(-1);
    const state = { file: { ...changes.state.file, chat: true } };
    gateway = await startGateway(
      {
        mcpServers: { files: referenceServer("filesystem", dir) },
        rules: [
          FOLDERS,
          { ...changes, name: "open", when: 'args.?path.orValue("").endsWith(".open")', state },
          ...rules,
        ],
        notify: { team: slack.config },
      },
      { env: { NODE_OPTIONS: `--import ${new URL("../../support/worker-faults.js", import.meta.url).href}` } },
    );
  });

  describeNeeding(hasScript, "util-linux's script")("in watch", () => {
    test("shows as a diff, with the state's source and what was changed by hand, and the vote runs it", async () => {
      const args = { path: file("watched.ts", LONG), content: CHANGED };
      const first = await granted(gateway, WRITE, args);
      file("watched.ts", LONG.replace("keep(7)", "mine(7)"));
      await resume(gateway, first);
      const id = await ask(gateway, WRITE, args);
      const env = { ONCEOVER_URL: gateway.url, ONCEOVER_TOKEN: gateway.token("dana"), NO_COLOR: "1", SHELL: "/bin/sh" };
      const child = start("script", ["-qefc", 'exec "$NODE" "$BIN" approvals watch', "/dev/null"], {
        env: { ...env, NODE: process.execPath, BIN: binPath("onceover") },
      });
      await eventually(() => expect(child.stdout).toContain("[a]pprove"));
      const [state, effect] = child.stdout.split("Effect");
      expect(state).toMatch(/the word of files\/read_text_file, read \w+ ago.*changed since.*\+ const value7 = mine/s);
      expect(effect).toMatch(
        / 7 +- const value7 = mine.*136 unchanged lines.*150 \+ const value150 = drop\(150\);\s+\^{4}\s/s,
      );
      expect(child.stdout).not.toContain("value100");
      await eventually(async () => (child.stdin.write("a"), (await statusOf(gateway, id)) === "approved"), {
        interval: 1500,
      });
      child.stdin.write("q");
      await resume(gateway, id);
      expect(readFileSync(args.path, "utf8")).toBe(CHANGED);
    });
  });

  test("shows as a diff in Slack only where the rule says so, and only if all of it fits", async () => {
    async function posted(name, content) {
      const id = await ask(gateway, WRITE, { path: file(name, LONG), content });
      return (await slack.waitFor((post) => post.path === "/chat.postMessage" && post.raw.includes(id))).raw;
    }
    expect(await posted("a.open", CHANGED)).toMatch(/150 \+ const value150 = drop.*"approve"/);
    expect(await posted("a.closed", CHANGED)).not.toMatch(/value150|"approve"/);
    expect(await posted("b.open", "short")).not.toMatch(/value150|"approve"/);
  });

  test("is compared in the worker thread however short it is, and has no Approve if that dies", async () => {
    const dana = await signedIn(gateway, "dana");
    const id = await ask(gateway, WRITE, { path: file("dies.txt", "a"), content: "die in evidenceHtml" });
    for (const path of [`/calls/${id}`, `/together?${id}=on`]) {
      const { status, text } = await dana.get(path);
      expect([status, /id="(approve|tick-)/.test(text)]).toEqual([503, false]);
    }
    await deny(id);
  });

  test("is tied to each byte of a binary file, though its size, its time and its decoded text stay", async () => {
    const put = (byte) => (utimesSync(file("a.bin", Buffer.of(byte, 1)), 1e9, 1e9), join(dir, "a.bin"));
    const args = { path: put(0xff), content: "" };
    const id = await granted(gateway, WRITE, args);
    put(0xfe);
    expect((await resume(gateway, id)).decision).toMatchObject(blocked("state_changed"));
    const next = await granted(gateway, WRITE, args);
    const { state_json, previous_state_json } = await read(gateway, `/approvals/${next}`);
    expect(JSON.parse(state_json).file.metadata).toEqual(JSON.parse(previous_state_json).file.metadata);
    expect((await resume(gateway, next)).decision.status).toBe("EXECUTED");
  });

  test("is replayed with the state that was read, and is unknown where another would be needed", async () => {
    const asked = await ask(gateway, WRITE, { path: file("replayed.txt", "kept"), content: "" });
    const allowed = (await decide(gateway, "files__create_directory", { path: join(dir, "folder") })).execution_id;
    const { state } = gateway.config.rules.at(-1);
    const keeps = { name: "keeps", tools: ["files/write_file"], when: 'state.file == "kept"', action: "deny" };
    async function changes(rules) {
      writeFileSync(join(dir, "edited.yaml"), JSON.stringify({ ...gateway.config, rules }));
      const { items } = JSON.parse(
        (await gateway.cli("policy", "replay", join(dir, "edited.yaml"), "--all", "--json")).stdout,
      );
      expect(items.filter(({ tool }) => /^(read|list|get)_/.test(tool))).toEqual([]);
      return [asked, allowed].map((id) => items.find((item) => item.id === id).change);
    }
    expect(await changes([{ ...keeps, state }, FOLDERS])).toEqual(["stricter", "same"]);
    const elsewhere = { ...listing, args: { path: '"/"' } };
    expect(
      await changes([
        { ...keeps, state: { file: elsewhere } },
        { ...FOLDERS, state: { listing: elsewhere } },
      ]),
    ).toEqual(["unknown", "unknown"]);
  });

  test("that is refused says who was first, and an error leads back to where one was", async () => {
    const id = await ask(gateway, WRITE, { path: join(dir, "refused.txt"), content: "" });
    const dana = await signedIn(gateway, "dana");
    const { digests } = await gateway.approve(id, "eli");
    await resume(gateway, id);
    const { text } = await dana.post(`/calls/${id}/approve`, { intent_digest: digests.intent });
    expect(text).toMatch(/eli approved this call, and it has been sent.*Back to the call/s);
    const wayBack = async (referer) =>
      /<a class="button" href="(.*?)">Back/.exec((await dana.get("/nowhere", { referer })).text)[1];
    expect(await wayBack(`${gateway.url}/console/history?q=x`)).toBe("history?q=x");
    expect(await wayBack(`${gateway.url}/console///example.com`)).toBe("./");
  });

  describeNeeding(chromiumPath, "Chromium")("in the console", () => {
    let page;
    const press = (name) => page.getByRole("button", { name, exact: true }).click();
    const sees = (text) => page.getByText(text).locator("visible=true").first().waitFor();
    const texts = (selector) => page.locator(selector).locator("visible=true").allInnerTexts();
    async function isInReach(selector) {
      const { y, height } = await page.locator(selector).boundingBox();
      return y >= 0 && y + height <= page.viewportSize().height;
    }
    async function fitsBothWidths(name) {
      for (const [width, colorScheme] of [
        [1280, "light"],
        [390, "dark"],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        if (process.env.SCREENSHOTS)
          await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`) });
        expect(await violationsOf(page), `${name} at ${width}`).toEqual([]);
        expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      }
      expect(page.troubles).toEqual([]);
    }

    beforeAll(async () => {
      page = await openConsole(await launch(), gateway, "dana", PHONE);
    });

    test("is a diff against the file, and is compared only with a request about the same file", async () => {
      const path = file("résumé.ts", LONG);
      await ask(gateway, WRITE, { path, content: CHANGED.replace("keep(9)", "old(9)") });
      const other = await ask(gateway, WRITE, { path: join(dir, "other.ts"), content: "Done 👩‍💻\n" });
      await page.open(`calls/${await ask(gateway, WRITE, { path, content: CHANGED })}`);
      expect(await texts(".word")).toEqual(["keep", "drop"]);
      expect(await page.locator(".effect ins .number").last().getAttribute("data-number")).toBe("150");
      expect(await texts(".effect summary")).toEqual(["146 unchanged lines", "147 unchanged lines"]);
      expect(await texts(".notice.warn")).toEqual([]);
      await sees("Create a new file or completely overwrite");
      await fitsBothWidths("write");
      await page.getByText("This is not what the call will do").click();
      expect(await texts(".comparison .word")).toEqual(["old", "keep"]);

      await page.open(`calls/${other}`);
      await sees("New file");
      expect(await texts(".comparison, .notice.warn")).toEqual([]);
      const edits = [{ oldText: "keep", newText: "ke\u0435p\u200b" }];
      await page.open(`calls/${await ask(gateway, "files__edit_file", { path, edits })}`);
      await sees("occurs 300 times");
      expect(await texts(".effect mark")).toEqual(["\u0435U+0435", "U+200B"]);
      await fitsBothWidths("edit");
    });

    test("is decided on a phone with no scrolling, however long it is, and says when a colleague was first", async () => {
      const id = await ask(gateway, WRITE, { path: join(dir, "long.ts"), content: LONG.repeat(3) });
      await page.open(`calls/${id}`);
      expect(await page.evaluate(() => document.documentElement.scrollHeight)).toBeGreaterThan(15_000);
      expect([await isInReach("#approve"), await isInReach("#deny")]).toEqual([true, true]);
      await page.getByRole("link", { name: "Note…" }).click();
      await eventually(() => isInReach("#note"));
      await page.evaluate(() => scrollTo(0, 0));
      await deny(id);
      await sees("eli denied this call");
      expect(await isInReach("#next")).toBe(true);
      await fitsBothWidths("denied");

      const edited = await ask(gateway, WRITE, { path: join(dir, "late.ts"), content: "a\n" });
      await page.open(`calls/${edited}/change`);
      await gateway.approve(edited, "eli");
      await sees("eli approved this call");
      expect(await page.getByText("does not answer").count()).toBe(0);
    });

    test("is edited as text, and the edit survives a refusal, Back and a new sign-in", async () => {
      const path = file("crlf.txt", "\r\none\r\ntwo\r\n");
      const id = await ask(gateway, WRITE, { path, content: '\r\none\r\n"2"\r\n' });
      await page.open(`calls/${id}/change`);
      const [content, rest] = [page.getByLabel("content (text 1)"), page.getByLabel("The other arguments")];
      const [typed, json] = ['\none\n"three" \\\n', await rest.inputValue()];
      expect(await content.inputValue()).toBe('\none\n"2"\n');
      await content.fill(typed);
      await rest.fill(`${json},`);
      await press("Review");
      await page.locator(".notice.bad").waitFor();
      expect(await content.inputValue()).toBe(typed);
      await page.goBack();
      await sees("as you left it");
      await rest.fill(json);
      await fitsBothWidths("editor");

      await page.context().clearCookies();
      await sees("You are signed out");
      await press("Review");
      await page.getByRole("link", { name: "Sign in" }).click();
      await page.getByLabel("Approver's token").fill(gateway.token("dana"));
      await press("Sign in");
      await sees("as you left it");
      await press("Review");
      await sees("Your changes");
      await page.waitForLoadState();
      expect(await texts(".effect :is(del, ins)")).toEqual(["two", '"three" \\']);
      await fitsBothWidths("review");
      await press("Approve the edited call");
      await sees("What dana changed");
      await resume(gateway, (await read(gateway, `/approvals/${id}`)).replaced_by);
      expect(readFileSync(path, "utf8")).toBe('\r\none\r\n"three" \\\r\n');
    });
  });
});
