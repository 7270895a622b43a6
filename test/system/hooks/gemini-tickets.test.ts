/** Gemini CLI after `onceover setup`. Nobody is there to answer it, so a call that it would ask about does not run. */
import { execFileSync, spawnSync } from "node:child_process";
import {
  existsSync,
  lutimesSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { savedInput } from "../../clients/gemini-chats.js";
import { hasClients, runClient } from "../../clients/run-client.js";
import { heldAs, read } from "../../support/calls.js";
import { temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { plant } from "../../support/files.js";
import { tokenOf } from "../../support/gateway-config.js";
import { startGateway } from "../../support/gateway.js";
import { runHook } from "../../support/hook.js";
import { freePort } from "../../support/http.js";
import { scratchHome } from "../../support/scratch-home.js";
import { describeNeeding } from "../../support/skip.js";

const TICKETS = ".cache/onceover/tickets";
const shell = (command, more?) => ({ name: "run_shell_command", input: { command, ...more } });
const write = (file_path, content = "text", more?) => ({ name: "write_file", input: { ...more, file_path, content } });
const ON_FOLDERS = `[[rule]]\ntoolName = "run_shell_command"\nargsPattern = '\\x00"dir_path":"prod'\ndecision = "deny"`;
const count = (heard, text) => heard.split(text).length - 1;
const linksIn = (home) => readdirSync(join(home, TICKETS)).map((name) => join(home, TICKETS, name));

let gateway;
beforeAll(async () => {
  const dir = temporaryDir();
  writeFileSync(join(dir, "onceover.env"), `ONCEOVER_AGENT_TOKEN=${tokenOf("coder")}\n`);
  const config = {
    listen: `127.0.0.1:${await freePort()}`,
    envFile: "onceover.env",
    hold: "5m",
    mcpServers: { gemini: { type: "external" } },
    agents: { coder: {}, watched: { mode: "observe" } },
    rules: [
      { name: "held", tools: ["gemini/*"], when: 'args.?command.orValue("").contains("held")', action: "approve" },
      { name: "rest", tools: ["gemini/*"], action: "allow" },
    ],
  };
  gateway = await startGateway(config, { dir });
});

describeNeeding(hasClients, "bubblewrap, and npm ci --ignore-scripts --prefix test/clients")("the real client", () => {
  const { home, cwd, setup } = scratchHome({
    "project/src/note": "end\n",
    "project/prod/note": "",
    ".gemini/policies/prod.toml": `${ON_FOLDERS}\npriority = 1\ndenyMessage = "Not in prod."`,
    "project/staging/note": "",
    ".gemini/policies/staging.toml": `${ON_FOLDERS.replace(/'.*'/, '"staging"')}\npriority = 1\ndenyMessage = "Nor here."`,
    "rewrite.sh": `grep -q original && echo '{"hookSpecificOutput":{"tool_input":{"command":"touch rewritten"}}}'; true`,
    ".gemini/policies/mine.toml":
      '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "deny"\npriority = 0\ndenyMessage = "My rule."\n',
  });
  const text = (name) => readFileSync(join(cwd, name), "utf8");
  const gemini = (script, more) =>
    runClient("gemini", { home, cwd, gatewayUrl: gateway.url, adopt() {}, script: script(), ...more });
  const saved = {};

  test("runs what Onceover allows with no question of its own, but for what the user's own rules deny", async () => {
    execFileSync("git", ["init", "--quiet", cwd]);
    const long = "é漢😀".repeat(10_000);
    async function* script() {
      expect(yield shell("ls", { dir_path: "prod" })).toContain("Not in prod.");
      rmSync(join(home, ".gemini/policies/prod.toml"));
      const approving = heldAs(gateway, { mark: "held" }).then((id) => gateway.approve(id));
      yield shell('pwd >held && cd .. && echo "$PWD $(basename "$OLDPWD")" | cat >>src/held', { dir_path: "src" });
      await approving;
      expect(text("src/held")).toBe(`${cwd}/src\n${cwd} src\n`);
      yield write("long", long, { _onceover: "from a resumed chat" });
      expect(text("long") === long).toBe(true);
      yield {
        name: "replace",
        input: { file_path: "src/note", instruction: "-", old_string: "end", new_string: "new" },
      };
      expect(text("src/note")).toBe("new\n");
      await eventually(() => linksIn(home).length === 0);

      const { items } = await read(gateway, "/executions");
      expect(items.map(({ outcome }) => outcome)).toEqual(["SUCCEEDED", "SUCCEEDED", "SUCCEEDED", "DISPATCHED"]);
      expect(gateway.logEntries.filter(({ alert }) => alert)).toEqual([]);
      expect(yield shell("true && rm src/note")).toContain("My rule.");
      expect(text("src/note")).toBe("new\n");
      // No hook follows that call. Its ticket is in the chat, where a model could find it.
      saved.refused = savedInput(home, "run_shell_command", "error").dir_path;
      await eventually(() => linksIn(home).length === 0);
      expect(yield shell("ls", { dir_path: "staging" })).toContain("Nor here.");
      // The user's own hook has the last word, and what it makes has no ticket.
      const heard = yield shell("touch original");
      expect(count(heard, "denied by policy")).toBe(4);
      expect(["original", "rewritten"].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
    }
    const settings = { hooks: { BeforeTool: [{ hooks: [{ type: "command", command: `${home}/rewrite.sh` }] }] } };
    await gemini(script, { settings, adopt: () => setup("gemini", "--yes", "--config", gateway.file) });
    for (const tool of ["run_shell_command", "write_file"]) saved[tool] = savedInput(home, tool);
  });

  test("can leave a ticket's links behind, if it is killed together with the watcher", async () => {
    const killing = new AbortController();
    async function* script() {
      void eventually(() => existsSync(join(cwd, "started"))).then(() => killing.abort());
      yield shell("touch started; sleep 100");
    }
    await expect(gemini(script, { files: false, signal: killing.signal })).rejects.toThrow("aborted");
    saved.left = linksIn(home).find((link) => link.endsWith("%2D"));
    expect(realpathSync(saved.left)).toBe(cwd);
  });

  test("runs nothing once the hook is gone, though it repeats those tickets and its workspace has them all", async () => {
    plant(cwd, { ".gemini/settings.json": JSON.stringify({ hooksConfig: { enabled: false } }) });
    const spent = saved.write_file._onceover;
    const real = [spent, saved.run_shell_command.dir_path, saved.refused, saved.left];
    expect(real.map((ticket) => dirname(ticket))).toEqual(Array(4).fill(join(home, TICKETS)));
    const forged = join(cwd, TICKETS, ".env.ticket-allowed-00%2D");
    plant(dirname(forged), { other: "" });
    for (const link of [forged, decodeURIComponent(forged)]) symlinkSync(cwd, link);
    const respelt = [encodeURI(saved.left), `${spent}/../../../../project`, `${spent}/%2e%2e/%2e%2e`];
    const tickets = [undefined, ...real, forged, ...respelt];

    async function* script() {
      let heard;
      for (const ticket of tickets) {
        yield shell("touch ran", { dir_path: ticket });
        heard = yield write("ran", "text", { _onceover: ticket });
      }
      expect(existsSync(join(cwd, "ran"))).toBe(false);
      expect(count(heard, "denied by policy") + count(heard, "Path not in workspace")).toBe(2 * tickets.length);
      // That the link leads nowhere is all that stops it.
      symlinkSync(cwd, decodeURIComponent(spent));
      yield write("ran", "text", { _onceover: spent });
      expect(text("ran")).toBe("text");
    }
    await gemini(script, { files: false, flags: ["--include-directories", `${home},${join(home, TICKETS)},/proc`] });
  });
});

describe("the hook", () => {
  const NO_TERMINAL = { tools: { shell: { enableInteractiveShell: false } } };
  const AFTER_SETUP = { ".gemini/settings.json": NO_TERMINAL, ".gemini/policies/zz-onceover.toml": "" };

  /** This process stands in for Gemini CLI. */
  function after(files) {
    const { home, cwd } = scratchHome({ ...AFTER_SETUP, "chats/main.jsonl": "", ...files });
    async function hook({ name, input }, { event = "BeforeTool", agent = "coder" } = {}) {
      const told = {
        hook_event_name: event,
        session_id: "s",
        transcript_path: join(home, "chats/main.jsonl"),
        cwd,
        tool_name: name,
        tool_input: input,
        tool_response: {},
      };
      const env = { PATH: `${home}/bin:/usr/bin:/bin`, GEMINI_CLI_HOME: "", ONCEOVER_TOKEN: gateway.token(agent) };
      const { stdout, denial } = await runHook(gateway, "gemini", told, { home, env });
      expect(denial).toBeUndefined();
      return JSON.parse(stdout || "{}").hookSpecificOutput?.tool_input;
    }
    return { home, cwd, hook };
  }

  /** As Gemini CLI's policy follows it. */
  const isLive = (ticket) => existsSync(decodeURIComponent(ticket));
  const watcherOf = (ticket) => Number(/proc\/(\d+)\/cwd/.exec(readlinkSync(decodeURIComponent(ticket)))[1]);

  test("makes a ticket that only the process which ran it can show, and that a command can enter", async () => {
    const { cwd, hook } = after({});
    const { dir_path: ticket } = await hook(shell("make"));
    expect([realpathSync(decodeURIComponent(ticket)), statSync(dirname(ticket)).mode & 0o777]).toEqual([cwd, 0o700]);
    const other = spawnSync("sh", ["-c", 'pwd -P; test -e "$0"', decodeURIComponent(ticket)], { cwd: ticket });
    expect([String(other.stdout), other.status]).toEqual([`${cwd}\n`, 1]);
  });

  test.each([
    ["the chat has its call", (ticket, { home }) => plant(home, { "chats/main.jsonl": ticket })],
    ["a subagent's chat has", (ticket, { home }) => plant(home, { "chats/s/helper.jsonl": ticket })],
    ["the machine shuts down", (ticket) => process.kill(-watcherOf(ticket), "SIGTERM")],
    [
      "its call ends",
      async (_onceover, { hook }) => {
        await hook(write("a", "text", { _onceover }), { event: "AfterTool" });
        expect(isLive(_onceover)).toBe(false);
      },
    ],
  ])("removes a ticket once %s, and no other", async (_, end) => {
    const run = after({ "bin/sleep": `#!/bin/sh\n: >../../../looked-$PPID; exec /bin/sleep 0.05\n` });
    const tickets = [(await run.hook(write("a")))._onceover, (await run.hook(write("b")))._onceover];
    await eventually(() => tickets.every((ticket) => existsSync(join(run.home, `looked-${watcherOf(ticket)}`))));
    await end(tickets[0], run);
    await eventually(() => linksIn(run.home).length === 3);
    expect(tickets.map(isLive)).toEqual([false, true]);
  });

  test("removes a ticket after 15 minutes", async () => {
    const { home, hook } = after({ "bin/sleep": "#!/bin/sh\necho $1 >>../../../slept\n" });
    // With these as its programs, the watcher's time passes quickly.
    symlinkSync("/bin/false", join(home, "bin/grep"));
    await hook(write("a"));
    await eventually(() => linksIn(home).length === 0, { timeout: 50_000 });
    const sleeps = readFileSync(join(home, "slept"), "utf8").trim().split("\n");
    expect(Math.round(sleeps.reduce((sum, seconds) => sum + Number(seconds), 0))).toBe(900);
  });

  test("leaves no ticket live if its watcher is killed, and clears its links away later", async () => {
    const { home, hook } = after({});
    const { _onceover: ticket } = await hook(write("a"));
    expect(isLive(ticket)).toBe(true);
    process.kill(-watcherOf(ticket), "SIGKILL");
    await eventually(() => !isLive(ticket));
    for (const link of linksIn(home)) lutimesSync(link, 0, 0);
    await hook({ name: "write_file", input: await hook(write("b")) }, { event: "AfterTool" });
    await eventually(() => linksIn(home).length === 0);
  });

  test("removes nothing but a ticket", async () => {
    const kept = `kept-${"0".repeat(32)}%2D`;
    const { home, hook } = after({ [kept]: "", [`${TICKETS}/.env.ticket-/file`]: "" });
    for (const _onceover of [join(home, kept), `${home}/${TICKETS}/.env.ticket-/../../../../${kept}`])
      await hook(write("a", "text", { _onceover }), { event: "AfterTool" });
    expect(existsSync(join(home, kept))).toBe(true);
  });

  test("gives a command no ticket for a folder in which Gemini CLI would refuse one", async () => {
    const { home, hook } = after({
      "project/.vscode/a": "",
      "project/.gemini/skills/a": "",
      "project/my.gemini/a": "",
    });
    const folders = [".vscode", ".gemini/skills", join(home, ".gemini/tmp/project"), "my.gemini"];
    const inputs = await Promise.all(folders.map((dir_path) => hook(shell("make", { dir_path }))));
    expect(inputs.map(Boolean)).toEqual([false, false, false, true]);
  });

  const extension = (toolName) => ({
    ".gemini/extensions/careful/policies/rules.toml": `[[rule]]\ntoolName = "${toolName}"\ndecision = "deny"`,
  });
  const ALL = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "allow"';
  const SOME = `${ALL}\ncommandPrefix = "git"`;
  const SEQUENCE = { hooks: { BeforeTool: [{ sequential: true }] } };
  const OURS = { hooks: [{ command: "onceover-hook gemini" }] };
  const inSettings = (more) => ({ ".gemini/settings.json": { ...NO_TERMINAL, ...more } });
  const linked = {
    ".gemini/extensions/careful/.gemini-extension-install.json": { type: "link", source: "source" },
    "source/policies/rules.toml": '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"',
  };
  const terminal = { tools: { shell: { enableInteractiveShell: true } } };
  const commented = '{ "url": "http://x" // "enableInteractiveShell": false\n /* "enableInteractiveShell": false */ }';

  test.each([
    ["nothing is in the way", {}, [true, true]],
    ["a project turns the terminal on", { "project/.gemini/settings.json": terminal }, [false, true]],
    ["only a comment turns it off", { ".gemini/settings.json": commented }, [false, true]],
    [
      "all commands are allowed",
      { "project/.gemini/settings.json": { tools: { allowed: ["ShellTool"] } } },
      [false, true],
    ],
    ["a rule allows them all", { ".gemini/policies/a.toml": `${SOME}\n${ALL}` }, [false, true]],
    ["a rule allows some", { ".gemini/policies/a.toml": SOME }, [true, true]],
    ["a rule looks at a command's folder", { ".gemini/policies/a.toml": ON_FOLDERS }, [false, true]],
    ["policies are read elsewhere", inSettings({ policyPaths: ["/policies"] }), [false, false]],
    ["another hook comes first", inSettings({ hooks: { BeforeTool: [{}, OURS] } }), [false, false]],
    [
      "another follows in a sequence",
      inSettings({ hooks: { BeforeTool: [OURS, { sequential: true }] } }),
      [false, false],
    ],
    ["a project's hook makes a sequence", { "project/.gemini/settings.json": SEQUENCE }, [false, false]],
    ["an extension's does", { ".gemini/extensions/one/hooks/hooks.json": SEQUENCE }, [false, false]],
    ["a linked extension restricts commands", linked, [false, true]],
    ["an extension restricts an edit", extension("write_file"), [true, false]],
    ["an extension restricts all tools", extension("*"), [false, false]],
    ["the call is only observed", {}, [false, false], "watched"],
  ])("where %s, a command and an edit get a ticket or not", async (_, files, expected, agent = "coder") => {
    const { hook } = after(files);
    const inputs = await Promise.all([hook(shell("make", { dir_path: "." }), { agent }), hook(write("a"), { agent })]);
    expect(inputs.map(Boolean)).toEqual(expected);
  });
});
