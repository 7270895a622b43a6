import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readClientFile } from "../../../gateway/cli/init/client-file.ts";
import { configText } from "../../../gateway/cli/init/config-text.ts";
import { importServers } from "../../../gateway/cli/init/import.ts";
import { pasteOf } from "../../../gateway/cli/init/paste.ts";
import { denyExcluded } from "../../../gateway/cli/init/proposals.ts";
import { loadSettings } from "../../../gateway/config/load.ts";
import { unmetNeed } from "../../../gateway/upstream/sandbox/needs.ts";
import { temporaryDir } from "../../support/cleanup.js";
import { plant } from "../../support/files.js";
import { question } from "../../support/policy.ts";

/** Imports the first of `files`, and reads the config that results as the gateway would. */
function importing(files: Record<string, unknown>, env = {}) {
  const [root, folder] = [temporaryDir(), temporaryDir()];
  const texts = Object.entries(files).map(([name, one]) => [name, typeof one === "string" ? one : JSON.stringify(one)]);
  plant(root, Object.fromEntries(texts));
  const client = readClientFile(join(root, texts[0][0]));
  const { servers, secrets, notes } = importServers(client.entries, folder);
  const text = configText(
    "",
    "0".repeat(64),
    servers,
    servers.flatMap(({ name, tools }) => denyExcluded(name, tools)),
  );
  plant(folder, { "onceover.yaml": text, "onceover.env": "ONCEOVER_AGENT_TOKEN=0123456789abcdef0123456789abcdef" });
  const settings = loadSettings(join(folder, "onceover.yaml"), { ...Object.fromEntries(secrets.values), ...env });
  expect(text).not.toContain("s3cret");
  return {
    root,
    notes: notes.join("\n"),
    servers: Object.fromEntries(settings.servers),
    paste: pasteOf(servers, client.dialect, "config", "token"),
    denied: (server: string, names: string[]) =>
      names.filter((name) => settings.policy.decide(question({ server, name })).action === "deny"),
  };
}

test("Codex's TOML, where only keys name variables", () => {
  const toml = `model = "x" # mine
    [mcp_servers.local]
    command = "sh"
    args = ['-c', "echo \${HOME} $HOME"]
    env_vars = ["PASSED", "MAYBE"]
    disabled_tools = ["drop"]
    [mcp_servers.local.env]
    API_KEY = "s3cret"
    [mcp_servers."my web"]
    url = "https://a.example/mcp"
    bearer_token_env_var = "WEB"
    env_http_headers = { X-Team = "TEAM" }
    enabled_tools = ["read"]
    [mcp_servers.login]
    url = "https://b.example/mcp"
    scopes = ["a", "b"]
    [mcp_servers.off]
    command = "x"
    enabled = false`;
  const { root, servers, denied } = importing({ ".codex/config.toml": toml }, { PASSED: "p", WEB: "w", TEAM: "t" });
  expect(Object.keys(servers)).toEqual(["local", "my-web", "login"]);
  expect(servers).toMatchObject({
    local: { args: ["-c", "echo ${HOME} $HOME"], env: { API_KEY: "s3cret", PASSED: "p" }, cwd: root },
    "my-web": { headers: { Authorization: "Bearer w", "X-Team": "t" } },
    login: { oauth: { scope: "a b" } },
  });
  expect([denied("local", ["drop", "read"]), denied("my-web", ["drop", "read"])]).toEqual([["drop"], ["drop"]]);
});

test("broken TOML is refused by its line, and is not quoted", () => {
  expect(() => importing({ "config.toml": 'a = 1\nb = "s3cret' })).toThrow(
    /config\.toml:2 is not valid TOML: [a-z ]+$/,
  );
});

test.each([
  ["under mcp", (servers) => servers],
  ["under mcp.servers", (servers) => ({ servers })],
])("opencode's servers, %s", (_, nest) => {
  const mcp = nest({
    db: { command: ["node", "db.js"], environment: { URL: "{env:DB}", KEY: "{file:./key}" } },
    web: { type: "remote", url: "https://a.example", oauth: { clientId: "id", clientSecret: "s3cret", scope: "r" } },
    plain: { type: "remote", url: "https://b.example", oauth: false },
  });
  const config = { mcp, tools: { "db_drop*": false }, permission: { web_post: "deny", web_get: "ask" } };
  const { root, servers, denied } = importing({ "opencode.jsonc": config, key: "s3cret${\n" }, { DB: "db" });
  expect(servers).toMatchObject({
    db: { command: "node", args: ["db.js"], env: { URL: "db", KEY: "s3cret${" }, cwd: root },
    web: { oauth: { clientId: "id", clientSecret: "s3cret", scope: "r" } },
    plain: { oauth: undefined },
  });
  expect([denied("db", ["drop_all", "get"]), denied("web", ["post", "get"])]).toEqual([["drop_all"], ["post"]]);
});

test.each([
  [{ "gh_*": false, gh_get: true }, ["get_all", "delete", "bulk_delete"]],
  [{ "gh*": false, "gh_get*": true }, ["delete", "bulk_delete"]],
  [{ gh_get: true, "*": false }, ["get", "get_all", "delete", "bulk_delete"]],
  [{ "*": true, "*_delete*": false, "ghost_*": false }, ["delete", "bulk_delete"]],
  [{ "*": true, gh_delete: false }, ["delete"], { "*": "allow" }],
  [{}, ["get", "get_all", "delete", "bulk_delete"], { "*": "deny", "gh_*": { "*": "deny" }, gh_get: { a: "allow" } }],
])("opencode's tools %j leave %j denied", (tools, expected, permission = {}) => {
  const { denied } = importing({ "opencode.json": { mcp: { gh: { command: ["x"] } }, tools, permission } });
  expect(denied("gh", ["get", "get_all", "delete", "bulk_delete"])).toEqual(expected);
});

test("Gemini CLI's $VAR, oauth, and lists of tools and servers", () => {
  const mcpServers = {
    git: {
      command: "x",
      args: ["--in=$DIR/src"],
      env: { PASSWORD: "s3cret$word" },
      cwd: "./sub",
      excludeTools: ["push"],
    },
    web: { httpUrl: "https://a.example", oauth: { enabled: true, scopes: ["r", "w"] }, includeTools: ["get(x)"] },
    off: { command: "x" },
  };
  const settings = { mcp: { excluded: ["off"] }, mcpServers };
  const { root, servers, denied, notes } = importing({ ".gemini/settings.json": settings }, { DIR: "/d" });
  expect(Object.keys(servers)).toEqual(["git", "web"]);
  expect(servers).toMatchObject({
    git: { args: ["--in=/d/src"], env: { PASSWORD: "s3cret$word" }, cwd: join(root, "sub") },
    web: { oauth: { scope: "r w" } },
  });
  expect([denied("git", ["push", "log"]), denied("web", ["get", "put"])]).toEqual([["push"], ["put"]]);
  expect(notes).toContain("onceover servers login web");
});

test("a bare map, whose relative paths start beside it, and whose $VAR does not count within a word", () => {
  const mine = { command: "node", args: ["build/index.js"], env: { A: "$WHO", PASSWORD: "s3cret$WHO" }, tools: ["*"] };
  const { root, servers, denied } = importing({ "servers.json": { mine }, "build/index.js": "" }, { WHO: "me" });
  expect(servers.mine).toMatchObject({ cwd: root, env: { A: "me", PASSWORD: "s3cret$WHO" } });
  expect(denied("mine", ["any"])).toEqual([]);
});

test("$VAR counts in arguments, paths and URLs, but not in a script, and ~ in a cwd", () => {
  const args = ["--token", "$TOK", "--in=$DIR/docs", "db://me:$TOK@host", "-c", "$DIR/run"];
  const one = { command: "$DIR/x", args, env: { P: "$DIR/bin:$DIR", PASSWORD: "s3cret/$DIR" }, cwd: "~/p" };
  expect(importing({ "servers.json": { one } }, { TOK: "t", DIR: "/d" }).servers.one).toMatchObject({
    command: "/d/x",
    args: ["--token", "t", "--in=/d/docs", "db://me:t@host", "-c", "$DIR/run"],
    env: { P: "/d/bin:/d", PASSWORD: "s3cret/$DIR" },
    cwd: join(homedir(), "p"),
  });
});

test("a filesystem server that is given no folder is told the client's roots, and one that is given . says where that is", () => {
  const serving = (...folders) => ({
    command: "npx",
    args: ["-y", "@modelcontextprotocol/server-filesystem", ...folders],
  });
  const { servers, notes } = importing({ "servers.json": { none: serving(), here: serving(".") } });
  expect([servers.none.forwardRoots, servers.here.forwardRoots]).toEqual([true, false]);
  expect(unmetNeed({ ...servers.none, sandbox: { read: [], write: [] } })).toContain("roots");
  expect(notes).toContain(`here: it is fixed to ${process.cwd()}, wherever the client is started`);
});

test("a user's server in ~/.claude.json is left out if every project has disabled it", () => {
  const mcpServers = { off: { command: "x" }, partly: { command: "y" } };
  const projects = { "/a": { disabledMcpServers: ["off", "partly"] }, "/b": { disabledMcpServers: ["off"] } };
  expect(Object.keys(importing({ ".claude.json": { mcpServers, projects } }).servers)).toEqual(["partly"]);
});

test("~/.claude.json keeps each project's servers apart, less those that it has disabled", () => {
  const [db, docs] = [{ command: "./db" }, { type: "http", url: "https://a.example", oauth: { callbackPort: 8080 } }];
  const projects = {
    "/srv/app": { mcpServers: { db, docs } },
    "/srv/shop": { mcpServers: { db, docs, old: db }, disabledMcpServers: ["old"] },
  };
  const { servers, paste, notes } = importing({ ".claude.json": { projects } });
  expect(Object.keys(servers)).toEqual(["db", "docs", "db-shop"]);
  expect([servers.db.cwd, servers["db-shop"].cwd]).toEqual(["/srv/app", "/srv/shop"]);
  const at = (name: string) => expect.objectContaining({ url: `http://127.0.0.1:7411/mcp/${name}` });
  expect(paste.http).toEqual({
    projects: {
      "/srv/app": { mcpServers: { db: at("db"), docs: at("docs") } },
      "/srv/shop": { mcpServers: { db: at("db-shop"), docs: at("docs") } },
    },
  });
  expect(notes).toMatch(/login docs --port 8080.*old in \/srv\/shop: left out, since it is disabled/s);
});
