import { existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tomlValue } from "../../../gateway/cli/init/toml.ts";
import { loadEnvironment, loadSettings } from "../../../gateway/config/load.ts";
import { question } from "../../support/policy.ts";
import { scratchHome } from "../../support/scratch-home.js";

const bridgeTo = (server: string) => ({
  command: process.execPath,
  args: expect.arrayContaining(["connect", `http://127.0.0.1:7411/mcp/${server}`, "--token-file"]),
});

test("Claude Code: shows the change, makes it with no token or shared file touched, and undoes only its own part", async () => {
  const theirs = { matcher: "Bash", hooks: [{ type: "command", command: "lint" }] };
  const { home, cwd, config, texts, read, ...scratch } = scratchHome((project) => ({
    ".claude.json": {
      primaryApiKey: "s3cret1",
      mcpServers: { git: { command: "git-server", env: { TOKEN: "s3cret2" } }, needy: { url: "${UNSET_URL}" } },
      projects: { [project]: { enabledMcpjsonServers: ["db"] } },
    },
    ".claude/settings.json": { permissions: { deny: ["WebFetch"] }, hooks: { PreToolUse: [theirs] } },
    "project/.mcp.json": { mcpServers: { db: { command: "./db" }, stranger: { command: "x" } } },
  }));
  const shown = await scratch.run("setup", "claude-code");
  expect(shown.stdout).toMatch(
    /\+ mcpServers\.git\.args.*- mcpServers\.git\.env.*needy: left out.*stranger: left out.*add --yes/s,
  );
  expect(shown.stdout).not.toContain("s3cret");
  expect(readdirSync(home).toSorted()).toEqual([".claude", ".claude.json", "project"]);
  expect(read(".claude.json")).toBe(texts[".claude.json"]);

  const { backups, approver_token } = await scratch.setup("claude-code", "--yes");
  const { servers, policy } = loadSettings(config, {});
  expect(Object.fromEntries(servers)).toMatchObject({
    "claude-code": { type: "external" },
    git: { env: { TOKEN: "s3cret2" } },
    db: { cwd },
  });
  expect([servers.size, policy.ruleCount > 5, approver_token]).toEqual([3, true, expect.stringMatching(/^onceover_/)]);
  const [state, settings] = [".claude.json", ".claude/settings.json"].map((name) => JSON.parse(read(name)));
  expect(state.mcpServers.git).toEqual({ type: "stdio", ...bridgeTo("git") });
  expect(state.projects[cwd].mcpServers).toEqual({ db: { type: "stdio", ...bridgeTo("db") } });
  expect(settings.permissions).toEqual({ deny: ["WebFetch"] });
  expect(settings.hooks.PreToolUse).toMatchObject([
    theirs,
    { hooks: [{ statusMessage: expect.stringContaining("7411/console") }] },
  ]);
  expect(read("project/.mcp.json")).toBe(texts["project/.mcp.json"]);
  expect(JSON.stringify([state, settings])).not.toContain(loadEnvironment(config, {}).ONCEOVER_AGENT_TOKEN);
  expect(backups.map((file) => [readFileSync(file, "utf8"), statSync(file).mode & 0o777])).toEqual(
    [".claude/settings.json", ".claude.json"].map((name) => [texts[name], 0o600]),
  );
  expect(await scratch.setup("claude-code", "--yes")).toMatchObject({ applied: false, files: [] });

  state.mcpServers.later = { command: "y" };
  writeFileSync(join(home, ".claude.json"), JSON.stringify({ ...state, numStartups: 2 }));
  await scratch.setup("claude-code", "--undo", "--yes");
  const original = JSON.parse(texts[".claude.json"]);
  expect(JSON.parse(read(".claude.json"))).toEqual({
    ...original,
    numStartups: 2,
    mcpServers: { ...original.mcpServers, later: { command: "y" } },
  });
  expect(read(".claude/settings.json")).toBe(texts[".claude/settings.json"]);
});

test("a second client joins the config, and files keep their comments, encoding and links, and come back whole", async () => {
  const toml =
    '# mine\r\n[mcp_servers.web] # docs\r\nurl = "https://a.example/mcp"\r\nbearer_token_env_var = "WEB"\r\n';
  const gemini = `\uFEFF{ // mine\n  "mcpServers": {
    "docs": { "httpUrl": "https://a.example/mcp", "headers": { "Authorization": "Bearer $WEB" } },
    "web": { "command": "x", "excludeTools": ["drop"] }\n  }\n}`;
  const { home, config, read, ...scratch } = scratchHome(
    { "dotfiles/codex.toml": toml, ".codex/other": "", ".gemini/settings.json": "" },
    { WEB: "s3cret" },
  );
  symlinkSync("../dotfiles/codex.toml", join(home, ".codex/config.toml"));
  const geminiFile = join(home, ".gemini/settings.json");
  writeFileSync(geminiFile, gemini, "utf16le");

  await scratch.setup("codex", "--yes");
  expect(read("dotfiles/codex.toml")).toMatch(/# mine\r\n.*\[mcp_servers\.web\] # docs\r\n/s);
  expect(read("dotfiles/codex.toml")).not.toMatch(/[^\r]\n/);
  expect(tomlValue("", read(".codex/config.toml"))).toEqual({
    mcp_optional_startup_grace_ms: 0,
    features: { unified_exec_tty: false },
    mcp_servers: { web: { ...bridgeTo("web"), default_tools_approval_mode: "approve", startup_timeout_sec: 60 } },
    hooks: { state: expect.any(Object) },
  });

  const first = readFileSync(config, "utf8");
  await scratch.setup("gemini", "--yes");
  const { servers, policy } = loadSettings(config, {});
  expect([...servers.keys()]).toEqual(["gemini", "web-2", "codex", "web"]);
  expect(servers.get("web").headers).toEqual({ Authorization: "Bearer s3cret" });
  expect(policy.decide(question({ server: "web-2", name: "drop" })).action).toBe("deny");
  expect(readFileSync(config, "utf8").split("\n")).toEqual(expect.arrayContaining(first.split("\n")));
  expect(readFileSync(geminiFile, "utf16le")).toMatch(
    /^\uFEFF\{ \/\/ mine.*"docs".*\/mcp\/web".*"trust": true.*\/mcp\/web-2"/s,
  );

  for (const client of ["gemini", "codex"]) await scratch.setup(client, "--undo", "--yes");
  expect([read("dotfiles/codex.toml"), readFileSync(geminiFile, "utf16le")]).toEqual([toml, gemini]);
  expect([
    lstatSync(join(home, ".codex/config.toml")).isSymbolicLink(),
    existsSync(join(home, ".codex/hooks.json")),
  ]).toEqual([true, false]);
});

test("a user's server that works on the open project stays with the client, and no other starts beside the secrets", async () => {
  const here = { command: "x", args: ["--repository", "."] };
  const { setup, read, config } = scratchHome({ ".claude.json": { mcpServers: { here, plain: { command: "y" } } } });
  expect((await setup("claude-code", "--yes")).notes.join()).toMatch(
    /plain: started in the empty.*here: left with the client/,
  );
  expect(JSON.parse(read(".claude.json")).mcpServers).toEqual({ here, plain: { type: "stdio", ...bridgeTo("plain") } });
  const { servers } = loadSettings(config, {});
  expect([[...servers.keys()], readdirSync(servers.get("plain").cwd)]).toEqual([
    ["claude-code", "plain"],
    [".gitignore"],
  ]);
});

test("two clients share a server only if they switch off the same tools", async () => {
  const { setup, config } = scratchHome({
    ".claude.json": { mcpServers: { db: { command: "x" } } },
    ".claude/settings.json": { permissions: { deny: ["mcp__db__drop", "mcp__db__cut", "mcp__dbs__read"] } },
    ".codex/config.toml": '[mcp_servers.db]\ncommand = "x"\nenabled_tools = ["drop"]\n',
    ".gemini/settings.json": { mcpServers: { db: { command: "x", excludeTools: ["cut", "drop"] } } },
  });
  for (const words of [["claude-code"], ["codex"], ["gemini"], ["codex", "--undo"], ["codex"]])
    await setup(...words, "--yes");
  const { servers, policy } = loadSettings(config, {});
  const denied = (server) =>
    ["drop", "read"].filter((name) => policy.decide(question({ server, name })).action === "deny");
  const stdio = [...servers.values()].filter(({ type }) => type === "stdio");
  expect(Object.fromEntries(stdio.map(({ name }) => [name, denied(name)]))).toEqual({ db: ["drop"], "db-2": ["read"] });
});

test("the folder that servers share is not granted to a sandbox, and is not taken for a project's", async () => {
  const db = { command: "x", args: ["--db", "app.db"] };
  const { setup, cwd } = scratchHome({
    ".gemini/settings.json": { mcpServers: { db } },
    "project/.mcp.json": { mcpServers: { db } },
  });
  const config = ["--yes", "--config", join(cwd, "onceover.yaml")];
  await setup("gemini", ...config, "--sandbox", "--no-start");
  await setup("claude-code", ...config, "--project");
  const stdio = [...loadSettings(config[2], {}).servers.values()].filter(({ type }) => type === "stdio");
  expect(stdio.map((server) => [server.cwd, server.sandbox])).toEqual([
    [cwd, undefined],
    [join(cwd, "server-cwd"), undefined],
  ]);
});

test("a project's own file is changed only when told to, and gets no token", async () => {
  const file = "project/.gemini/settings.json";
  const { setup, read, texts, config } = scratchHome({ [file]: { mcpServers: { db: { command: "./db" } } } });
  expect((await setup("gemini", "--yes")).notes.join()).toContain("--project would change it");
  expect(read(file)).toBe(texts[file]);
  await setup("gemini", "--yes", "--project");
  expect(JSON.parse(read(file)).mcpServers.db).toMatchObject(bridgeTo("db"));
  expect(read(file)).not.toContain(loadEnvironment(config, {}).ONCEOVER_AGENT_TOKEN);
  await setup("gemini", "--undo", "--yes");
  expect(read(file)).toBe(texts[file]);
});

test.each([
  ["policies/saved.toml", "allow", true],
  ["policies/mine.toml", "deny", undefined],
  ["extensions/db/policies/careful.toml", "ask_user", undefined],
])("with %s that says %s, Gemini CLI's trust in a server is %s", async (policy, decision, trust) => {
  const { setup, read } = scratchHome({
    ".gemini/settings.json": { mcpServers: { db: { command: "./db" } } },
    [`.gemini/${policy}`]: `[[rule]]\nmcpName = "db"\ntoolName = "drop"\ndecision = "${decision}"\npriority = 100\n`,
  });
  const { notes } = await setup("gemini", "--yes");
  expect(JSON.parse(read(".gemini/settings.json")).mcpServers.db.trust).toBe(trust);
  expect(notes.join().includes(policy)).toBe(!trust);
});

test("Gemini CLI gets a policy and loses its terminal, unless its user chose that, and both are undone", async () => {
  const commands = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\npriority = 1\n';
  for (const shell of [{}, { enableInteractiveShell: true }]) {
    const { home, setup, read, texts } = scratchHome({
      ".gemini/settings.json": { tools: { shell }, mcpServers: { db: { command: "./db" } } },
      ".gemini/policies/mine.toml": commands,
    });
    await setup("gemini", "--yes");
    expect(JSON.parse(read(".gemini/settings.json"))).toMatchObject({
      tools: { shell: { enableInteractiveShell: false, ...shell } },
      mcpServers: { db: { trust: true } },
    });
    expect(tomlValue("", read(".gemini/policies/zz-onceover.toml")).safety_checker).toHaveLength(2);
    expect(await setup("gemini", "--yes")).toMatchObject({ applied: false, files: [] });
    await setup("gemini", "--undo", "--yes");
    expect(readdirSync(join(home, ".gemini/policies"))).toEqual(["mine.toml"]);
    expect(read(".gemini/settings.json")).toBe(texts[".gemini/settings.json"]);
  }
});

test.each([
  ["cursor", ".cursor/mcp.json", ".cursor/hooks.json"],
  ["copilot", ".copilot/mcp-config.json", ".copilot/hooks/onceover.json"],
])("%s gets its entries and its hook", async (client, servers, hooks) => {
  const scratch = scratchHome({ [servers]: { mcpServers: { git: { command: "x" } } } });
  await scratch.setup(client, "--yes");
  expect(JSON.parse(scratch.read(servers)).mcpServers.git).toMatchObject(bridgeTo("git"));
  expect(JSON.parse(scratch.read(hooks))).toMatchObject({ version: 1, hooks: { preToolUse: [{}] } });
});

test.each([
  ['{\n"hooks": {', /settings\.json:2 is not valid JSON/],
  ['{"disableAllHooks": true}', /the hook would never run/],
  ['{"hooksConfig": {"disabled": ["onceover"]}}', /the hook would never run/],
])("nothing is written for the settings %j", async (text, cause) => {
  const scratch = scratchHome({ ".claude/settings.json": text });
  expect((await scratch.setup("claude-code", "--yes")).error.message).toMatch(cause);
  expect([readdirSync(scratch.home).toSorted(), scratch.read(".claude/settings.json")]).toEqual([
    [".claude", "project"],
    text,
  ]);
});
