/** The hook and its front door, with events as the clients send them. clients.test.ts runs the clients themselves. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { hookCommand } from "../../../gateway/cli/hook/settings.ts";
import { CLIENT_PRESETS } from "../../../gateway/cli/init/presets/clients.ts";
import { proposalsOf } from "../../../gateway/cli/init/presets/preset.ts";
import { audit, certified, heldAs, read, requestsFor } from "../../support/calls.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { afterTool, beforeTool, hookPath, runHook, workplace } from "../../support/hook.js";
import { run, runBin } from "../../support/process.js";
import { startReceiver } from "../../support/servers/receiver.js";
import { signedIn } from "../../support/visitor.js";

let gateway, home, cwd, receiver;

beforeAll(async () => {
  ({ home, cwd } = workplace());
  receiver = await startReceiver();
  const [secret, events] = [`whsec_${"a".repeat(32)}`, ["execution.ran_differently", "hook.ran_unchecked"]];
  gateway = await startGateway({
    notify: { alerts: { type: "webhook", url: receiver.url, secret, events } },
    agents: { coder: {}, patient: { hold: "10m" } },
    mcpServers: {
      ...Object.fromEntries(CLIENT_PRESETS.map(({ name }) => [name, { type: "external" }])),
      brief: { type: "external", timeout: "1s" },
    },
    rules: CLIENT_PRESETS.flatMap((preset) => proposalsOf(preset, preset.name).map(({ rule }) => rule)),
  });
});

const hook = (event, { client = "claude-code", ...options } = {}) =>
  runHook(gateway, client, event, { home, ...options });
const patiently = () => ({ env: { ONCEOVER_TOKEN: gateway.token("patient") } });
const bash = (command, folder = cwd) => beforeTool(folder, "Bash", { command, description: randomUUID() });
const denialOf = async (event, options) => (await hook(event, options)).denial;
const lastExecution = async () => (await read(gateway, "/executions")).items[0];
const alerts = (name) => gateway.logEntries.filter(({ alert }) => alert === name);

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof text === "string" || Buffer.isBuffer(text) ? text : JSON.stringify(text));
  return path;
}

async function ask(event, options) {
  const denial = await denialOf(event, options);
  expect(denial).toMatch(/^ONCEOVER PENDING.*repeat exactly this call/);
  return /console\/calls\/(\S+)/.exec(denial)[1];
}

describe("a call", () => {
  test("runs once for one approval, and only in the folder that was approved", async () => {
    await gateway.approve(await ask(bash("npm publish")));
    await ask(bash("npm publish", dirname(write(join(cwd, "other/file"), ""))));
    const repeat = bash("npm publish");
    expect(JSON.parse((await hook(repeat)).stdout).hookSpecificOutput.permissionDecision).toBe("allow");
    await ask(bash("npm publish"));

    await hook(afterTool(repeat, { cwd: home }));
    const { outcome, certificates } = await lastExecution();
    expect(outcome).toBe("SUCCEEDED");
    expect(await certified(gateway, "mcp_outcome", certificates.at(-1))).not.toHaveProperty("differed");
  });

  test("keeps a number that a double would round", async () => {
    const event = JSON.stringify(beforeTool(cwd, "mcp__bank__pay", { to: 1 })).replace(
      '"to":1',
      '"to":9007199254740993',
    );
    expect((await read(gateway, `/approvals/${await ask(event)}`)).arguments_json).toBe('{"to":9007199254740993}');
  });

  test("is judged by where its paths lead, and the home folder is no project", async () => {
    write(join(cwd, "src/a.ts"), "");
    symlinkSync(write(join(home, "diary"), ""), join(cwd, "notes"));
    expect(await denialOf(bash("cat src/*.ts | grep -r x . --include=*.ts 2>/dev/null"))).toBeUndefined();
    await ask(beforeTool(cwd, "Read", { file_path: join(cwd, "notes") }));
    mkdirSync(join(home, ".git"));
    const request = await read(gateway, `/approvals/${await ask(bash("cat diary", home))}`);
    expect(JSON.parse(request.attributes_json)).toEqual({ cwd: home, project: "" });
    expect(await denialOf(bash("cat ~/.claude/settings.json"))).toMatch(/^ONCEOVER BLOCKED \(policy_denied/);
  });

  test("is covered by an allowance from an earlier one, with no new request", async () => {
    const edit = (name) => beforeTool(cwd, "Write", { file_path: join(cwd, "src", name), content: name });
    const id = await ask(edit("first.ts"));
    const { suggested_when: when } = await read(gateway, `/approvals/${id}/allow`);
    const intent_digest = (await read(gateway, `/approvals/${id}`)).digests.intent;
    expect((await gateway.api("dana").post(`/approvals/${id}/allow`, { intent_digest, when })).status).toBeLessThan(
      300,
    );
    expect(await denialOf(edit("second.ts"))).toBeUndefined();
    expect(await requestsFor(gateway, { mark: "second.ts" })).toEqual([]);
    symlinkSync(join(home, "diary"), join(cwd, "src/link.ts"));
    await ask(edit("link.ts"));
    await gateway.api("dana").post(`/allowances/${(await read(gateway, "/allowances")).items[0].id}/revoke`);
  });

  test("is denied as pending before the client's deadline, however long the agent's hold", async () => {
    await ask(bash("make slowly"), { ...patiently(), args: ["--timeout", "5"] });
  });

  test("from Codex is denied until its settings forbid a terminal, which it could type into unseen", async () => {
    const config = join(home, ".codex/config.toml");
    write(config, "[features]\n# unified_exec_tty = false\n");
    expect(await denialOf(bash("ls"), { client: "codex" })).toContain("Set unified_exec_tty = false");
    write(config, "[features]\nunified_exec_tty = false\n");
    expect(await denialOf(bash("ls"), { client: "codex" })).toBeUndefined();
  });

  test("asks in a repository other than the one that the agent was started in", async () => {
    const other = workplace().cwd;
    await ask(bash("ls", other), { client: "codex", started: cwd });
    await ask(bash("ls", other), { env: { CLAUDE_PROJECT_DIR: cwd } });
    expect(await denialOf(bash("ls", other), { env: { CLAUDE_PROJECT_DIR: other } })).toBeUndefined();
  });
});

describe("an edit", () => {
  test("does not run if its file changes while it is held", async () => {
    const mark = randomUUID();
    const file_path = write(join(cwd, "held.txt"), "old\n");
    const held = denialOf(beforeTool(cwd, "Write", { file_path, content: mark }), patiently());
    const id = await heldAs(gateway, { mark });
    const { state_json, lookups } = await read(gateway, `/approvals/${id}`);
    expect(JSON.parse(state_json)).toEqual({ file: "old\n" });
    expect(lookups).toMatchObject([{ name: "file", effect: "claude-code" }]);
    write(file_path, "someone's work\n");
    await gateway.approve(id);
    expect(await held).toContain("state_changed");
  });

  test("binds each file of a patch: a text, a binary one by its hash, and one that is not there", async () => {
    write(join(cwd, "text"), "\uFEFFé\r\n");
    write(join(cwd, "image"), Buffer.from([0xff]));
    const command = "*** Begin Patch\n*** Update File: text\n*** Move to: new\n*** Delete File: image\n*** End Patch\n";
    const id = await ask(beforeTool(cwd, "apply_patch", { command }), { client: "codex" });
    expect(JSON.parse((await read(gateway, `/approvals/${id}`)).state_json).file).toEqual({
      text: "\uFEFFé\r\n",
      new: null,
      image: { bytes: 1, sha256: "a8100ae6aa1940d0b663bb31cd466142ebbdbd5187131b92d93818987832eb89" },
    });
  });
});

describe("an outcome", () => {
  test("of another input than the allowed one is certified as such, with an alert", async () => {
    const event = bash("ls");
    await hook(event);
    await hook(afterTool(event, { tool_input: { command: "rm -r ." } }));
    const { id, certificates } = await lastExecution();
    expect(await certified(gateway, "mcp_outcome", certificates.at(-1))).toMatchObject({
      differed: true,
      reported_by: "caller",
    });
    await eventually(() => alerts("ran_differently").some(({ executionId }) => executionId === id));
    await receiver.waitFor(({ body }) => body.type === "execution.ran_differently" && body.data.execution_id === id);
    expect(await audit(gateway)).toMatchObject({ valid: true });
  });

  test("of a call that was never allowed raises an alert", async () => {
    await hook(afterTool(bash("rm -r .")));
    await eventually(() => alerts("ran_unchecked").length === 1);
    const { body } = await receiver.waitFor((post) => post.body.type === "hook.ran_unchecked");
    expect(body.data).toMatchObject({ principal_id: "coder", server: "claude-code", tool: "Bash" });
  });

  test("that never comes is unknown, blocks nothing, and is shown with the next request", async () => {
    const again = () => [bash("npm test"), { args: ["--server", "brief"] }];
    await gateway.approve(await ask(...again()));
    expect(await denialOf(...again())).toBeUndefined();
    await eventually(async () => (await lastExecution()).outcome === "OUTCOME_UNKNOWN");
    const id = await ask(...again());
    expect((await (await signedIn(gateway, "dana")).get(`/calls/${id}`)).text).toContain("how it ended is not known");
    await gateway.approve(id);
    expect(await denialOf(...again())).toBeUndefined();
  });
});

test("an MCP tool is passed over only if its server's entry points at this gateway", async () => {
  const place = workplace();
  const bridge = { command: "/usr/bin/node", args: ["/lib/onceover.js", "connect", gateway.mcpUrl("files")] };
  const mcpServers = {
    direct: { url: gateway.mcpUrl() },
    "by-bridge": bridge,
    shadowed: bridge,
    onceover: { url: "http://127.0.0.1:1/mcp" },
  };
  write(join(place.home, ".claude.json"), { mcpServers });
  write(join(place.cwd, ".mcp.json"), { mcpServers: { shadowed: { command: "other" } } });
  write(join(place.home, ".codex/config.toml"), `[mcp_servers.direct]\nurl = "${gateway.mcpUrl()}"`);
  const passes = async (name, client) =>
    !(await denialOf(beforeTool(place.cwd, `mcp__${name}__send`, {}), { ...place, client }));
  const before = (await lastExecution()).id;
  const names = [...Object.keys(mcpServers), "unlisted"];
  expect(await Promise.all(names.map((name) => passes(name)))).toEqual([true, true, false, false, false]);
  expect([await passes("direct", "codex"), await passes("onceover", "codex")]).toEqual([true, false]);
  expect((await lastExecution()).id).toBe(before);
});

test.each([
  {
    client: "cursor",
    before: (command) => ({
      hook_event_name: "preToolUse",
      workspace_roots: [cwd],
      tool_name: "Shell",
      tool_input: { command },
    }),
    after: { hook_event_name: "postToolUse", tool_output: "{}" },
    key: "permission",
  },
  {
    client: "copilot",
    before: (command) => ({ sessionId: "one", cwd, toolName: "bash", toolArgs: JSON.stringify({ command }) }),
    after: { toolResult: { resultType: "success" } },
    key: "permissionDecision",
  },
])("$client is answered in its own form", async ({ client, before, after, key }) => {
  expect(JSON.parse((await hook(before("rm x"), { client })).stdout)[key]).toBe("deny");
  expect(JSON.parse((await hook(before("ls"), { client })).stdout)).toEqual({ [key]: "allow" });
  await hook({ ...before("ls"), ...after }, { client });
  expect(await lastExecution()).toMatchObject({ server: client, outcome: "SUCCEEDED" });
});

test("a gateway is reached by a host's name too", async () => {
  const args = ["--url", gateway.url.replace("127.0.0.1", "localhost")];
  expect(await denialOf(bash("ls é"), { args })).toBeUndefined();
  await ask(bash("make é"), { args });
});

describe("it denies", () => {
  test.each([
    ["no JSON", () => "", {}, "standard input must be"],
    ["an unknown event", () => ({ ...bash("ls"), hook_event_name: "constructor" }), {}, "hook_event_name must be"],
    [
      "a repeated key",
      () => JSON.stringify(bash("ls")).replace('"command"', '"command":"rm x","command"'),
      {},
      "repeats no key",
    ],
    ["an unknown flag", () => bash("ls"), { args: ["--sever", "x"] }, "--sever"],
    ["an unknown server", () => bash("ls"), { args: ["--server", "x"] }, "unknown_server"],
    ["no token", () => bash("ls"), { env: { ONCEOVER_TOKEN: "" } }, "set ONCEOVER_TOKEN"],
    ["a wrong token", () => bash("ls"), { env: { ONCEOVER_TOKEN: "wrong" } }, "answered 401"],
    ["a folder that is gone", () => bash("ls", join(cwd, "gone")), {}, "does not exist"],
  ])("on %s", async (_, event, options, cause) => {
    expect(await denialOf(event(), options)).toContain(cause);
  });

  test("on a 200 from something that is no gateway", async () => {
    const other = createServer((_, response) => response.end('{"allowed":true}'));
    await once(other.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void other.close());
    expect(await denialOf(bash("ls"), { args: ["--url", `http://127.0.0.1:${other.address().port}`] })).toContain(
      "no decision",
    );
  });

  test("with status 2 if its script is gone", async () => {
    expect((await run("sh", ["-c", hookCommand("codex").replace(".cjs", ".gone")])).code).toBe(2);
  });
});

test("`onceover hook` is the same hook, and a token file outranks the environment", async () => {
  const file = write(
    join(home, "token.env"),
    `\uFEFFONCEOVER_TOKEN=other\r\nONCEOVER_AGENT_TOKEN="${gateway.token("coder")}"\r\n`,
  );
  const options = { input: JSON.stringify(bash("ls")), env: { HOME: home, ONCEOVER_TOKEN: "wrong" } };
  const { stdout } = await runBin(
    "onceover",
    ["hook", "claude-code", "--url", gateway.mcpUrl(), "--token-file", file],
    options,
  );
  expect(JSON.parse(stdout).hookSpecificOutput.permissionDecision).toBe("allow");
});

test("it is one small file, and loads none of Node's slow modules", async () => {
  const report = write(
    join(home, "report.cjs"),
    'process.on("exit", () => console.error(process.moduleLoadList.join("\\n")))',
  );
  const { denial, stderr } = await hook(bash("ls"), { env: { NODE_OPTIONS: `--require=${report}` } });
  expect([denial, stderr.includes("NativeModule net\n")]).toEqual([undefined, true]);
  expect(stderr.match(/^NativeModule (https?|tls|child_process|internal\/deps\/undici.*)$/gm)).toBeNull();
  expect(statSync(hookPath).size).toBeLessThan(128 * 1024);
});

test("`policy explain`, `test` and `replay` judge a call in its folder, as the gateway does", async () => {
  const policy = async (...args) => JSON.parse((await gateway.cli("policy", ...args, "--json")).stdout);
  const asked = { tool: "claude-code/Bash", args: { command: "ls" }, agent: "coder" };
  const explained = await policy("explain", asked.tool, "--args", '{"command":"ls"}', "--agent", "coder", "--cwd", cwd);
  expect(explained.verdict.action).toBe("allow");
  const cases = [
    { ...asked, cwd, expect: "allow" },
    { ...asked, cwd: home, expect: "approve" },
  ];
  expect(
    await gateway.cli("policy", "test", write(join(home, "cases.yaml"), cases), { env: { HOME: home } }),
  ).toMatchObject({ code: 0 });
  const id = await ask(bash("make replayed"));
  const rules = [{ tools: ["claude-code/Bash"], when: `project == "${cwd}"`, action: "deny" }];
  const { items } = await policy("replay", "--config", write(join(home, "edited.yaml"), { ...gateway.config, rules }));
  expect(items.find((item) => item.id === id).after.action).toBe("deny");
});
