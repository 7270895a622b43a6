/** The command line and the console, as an approver uses them. It runs on the embedded store. */
import { spawnSync } from "node:child_process";
import { afterEach, beforeAll, expect, test } from "vitest";
import { chromiumPath, launch, openConsole, violationsOf } from "../../support/browser.js";
import { startRecorder } from "../../support/servers/recorder.js";
import { ask, decide, granted, marked, read, resume, sent, statusOf, times } from "../../support/calls.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { binPath, start } from "../../support/process.js";
import { describeNeeding } from "../../support/skip.js";
import { revokeAll } from "../../support/allowances.js";

const hasScript = spawnSync("script", ["-qec", "true", "/dev/null"]).status === 0;
const SEND = "mail__send";

let mail, gateway;

beforeAll(async () => {
  mail = await startRecorder();
  gateway = await startGateway({ mcpServers: { mail: mail.config } }, { store: "embedded" });
  // The first test of a run to use the embedded store also waits for its template to be built.
}, 300_000);

afterEach(async () => {
  await revokeAll(gateway);
  for (const { id } of (await read(gateway, "/approvals?status=pending")).items) {
    await gateway.api("dana").post(`/approvals/${id}/deny`);
  }
  for (const { id } of (await read(gateway, "/executions?unresolved=true")).items) {
    await gateway.api("dana").post(`/executions/${id}/resolve`, { resolution: "executed" });
  }
});

async function lost(args) {
  const first = await granted(gateway, "mail__cut", args);
  return { first, id: (await resume(gateway, first)).decision.execution_id };
}

test("commands give, list and revoke an allowance, and approve a call again", async () => {
  const id = await ask(gateway, SEND, marked({ path: "/work/a" }));
  const given = await gateway.cli("approvals", "allow", id.slice(-8), "--same-folder", "--calls", "3", "--for", "8h");
  const [, short] = /allowances revoke (\w+)/.exec(given.stdout);
  const ends = await times(6, () => decide(gateway, SEND, marked({ path: "/work/b" })));
  expect(ends.filter(({ status }) => status === "EXECUTED")).toHaveLength(3);
  const { stdout } = await gateway.cli("allowances", "list", "--all");
  expect(stdout).toMatch(/used_up +coder +mail\/send +3\/3 +in 8h +dana +isUnder\(args.path, "\/work"\)/);
  expect((await gateway.cli("allowances", "revoke", short)).stdout).toContain("Revoked");

  const args = marked();
  const { first, id: executionId } = await lost(args);
  expect((await gateway.cli("executions", "approve-again", executionId.slice(-8))).stdout).toContain(args.mark);
  await resume(gateway, first);
  expect(sent(mail, args)).toHaveLength(2);
});

describeNeeding(hasScript, "util-linux's script")("on a terminal", () => {
  test("watch gives an allowance on edited terms, and approves an unknown outcome again", async () => {
    const id = await ask(gateway, SEND, marked({ path: "/work/a" }));
    const other = await ask(gateway, SEND, marked({ path: "/work/b" }));
    const unknown = await lost(marked());
    const env = { ONCEOVER_URL: gateway.url, ONCEOVER_TOKEN: gateway.token("dana"), NO_COLOR: "1", SHELL: "/bin/sh" };
    const command = ["-qefc", 'exec "$NODE" "$BIN" approvals watch', "/dev/null"];
    const child = start("script", command, { env: { ...env, NODE: process.execPath, BIN: binPath("onceover") } });
    const steps = [
      ["a[l]low", "l"],
      ["[b]ack", "c"],
      ['"/work")', ' && args.path != "/work/q"\r'],
      ["[b]ack", "n"],
      ["How many", "5\r"],
      ["[b]ack", "y"],
      ["a[g]ain", "g"],
      ["approved it again", "q"],
    ];
    let from = 0;
    for (const [shown, keys] of steps) {
      await eventually(() => expect(child.stdout.slice(from)).toContain(shown));
      from = child.stdout.length;
      child.stdin.write(keys);
    }
    expect((await child.exited).code).toBe(0);
    const when = 'isUnder(args.path, "/work") && args.path != "/work/q"';
    expect((await read(gateway, "/allowances")).items).toMatchObject([{ when, calls: 5, request_id: id }]);
    expect(child.stdout).not.toContain(other);
    expect(await statusOf(gateway, (await read(gateway, `/executions/${unknown.id}`)).renewed_as)).toBe("approved");
  });
});

describeNeeding(chromiumPath, "Chromium (install it, or set CHROMIUM)")("in a browser", () => {
  test("an allowance is given, seen and revoked, and a call approved again", { timeout: 180_000 }, async () => {
    const page = await openConsole(await launch(), gateway, "eli");
    const path = '/work/"></textarea><img src=x onerror=alert(1)>/a';
    const id = await ask(gateway, SEND, marked({ path }));
    await page.open(`calls/${id}`);
    await page.getByRole("link", { name: "Allow calls like this" }).click();
    await page.getByLabel("For (up to 24h)").fill("90");
    await page.getByRole("button", { name: "Allow", exact: true }).click();
    await page.getByText("90 has no unit").waitFor();
    await page.waitForLoadState();
    expect(await violationsOf(page)).toEqual([]);
    await page.getByLabel("For (up to 24h)").fill("90m");
    await page.getByRole("button", { name: "Allow", exact: true }).click();
    await page.getByText("An allowance covers this call").waitFor();

    await page.open(`calls/${(await decide(gateway, SEND, marked({ path }))).execution_id}`);
    await page.getByText("Nobody approved this call").waitFor();
    await page.open("allowances");
    expect(await violationsOf(page)).toEqual([]);
    await page.getByRole("button", { name: "Revoke the allowance" }).click();
    await page.getByText("Revoked by").first().waitFor();
    expect(await statusOf(gateway, id)).toBe("pending");

    const args = marked();
    const unknown = await lost(args);
    await page.open(`calls/${unknown.id}`);
    await page.getByRole("button", { name: "approve it again" }).click();
    await page.getByText("It runs once, when the agent comes back").waitFor();
    await resume(gateway, unknown.first);
    expect([sent(mail, args).length, page.troubles]).toEqual([2, []]);
  });
});
