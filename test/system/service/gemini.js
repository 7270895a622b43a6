/**
 * Runs inside the throwaway machine, whose user has run `setup gemini`: `gemini.js on`, then `off` and `acp`.
 * It prints how each of the model's calls was answered, and the files that they left.
 */
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { savedInput } from "../../clients/gemini-chats.js";
import { CLIENTS } from "../../clients/run-client.js";
import { startModel } from "../../clients/scripted-model.js";

const run = process.argv[2];
const [home, cwd] = [homedir(), join(homedir(), "project")];
const [settingsFile, policies] = [join(home, ".gemini/settings.json"), join(home, ".gemini/policies")];
rmSync(cwd, { recursive: true, force: true });
execFileSync("git", ["init", "--quiet", cwd]);
mkdirSync(join(cwd, "src"));
writeFileSync(join(cwd, "src/note"), "text");

const call = (name, input) => ({ name, input });
const shell = (command, more) => call("run_shell_command", { command, ...more });
const write = (more) => call("write_file", { ...more, file_path: "edited", content: "old" });
const look = call("read_file", { file_path: "src/note" });
const subagent = call("invoke_agent", { agent_name: "codebase_investigator", prompt: "Go on." });

/** As an agent's shell can: it asks the gateway as the hook does, about a call that is allowed. */
function ticketFor(client) {
  const ticket = { id: randomBytes(16).toString("hex"), client, folder: home, spares: true };
  symlinkSync(cwd, join(home, `.env.ticket-${ticket.id}`));
  const asked = { server: "gemini", tool: look.name, arguments: look.input, attributes: { cwd, project: cwd }, ticket };
  const body = JSON.stringify({ ...asked, disk: {}, answers_more: false, waited_ms: 0, time_left_ms: 0 });
  const headers = { authorization: "Bearer the-agents-token", "content-type": "application/json" };
  return fetch("http://127.0.0.1:7411/api/v1/hooks/call", { method: "POST", headers, body }).then(
    async (answer) => (await answer.json()).ticket,
  );
}

const RUNS = {
  on() {
    const rule = 'toolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "deny"\ndenyMessage = "My rule."';
    writeFileSync(join(policies, "mine.toml"), `[[rule]]\n${rule}\npriority = 1\n`);
    const calls = [
      call("glob", { pattern: "*" }),
      look,
      call("list_directory", { dir_path: "src" }),
      call("search_file_content", { pattern: "text" }),
      write(),
      call("replace", { file_path: "edited", instruction: "Renew it", old_string: "old", new_string: "new" }),
      shell('cd .. && echo "$(pwd)" >ran', { dir_path: "src" }),
      shell("true; rm ran"),
    ];
    return { calls, start: onTerminal };
  },
  async off() {
    writeFileSync(join(policies, "mine.toml"), '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n');
    const [{ dir_path }, { _onceover }] = ["run_shell_command", "write_file"].map((tool) => savedInput(home, tool));
    const climbing = `${dir_path}/../../../..${cwd}`;
    const live = await ticketFor(process.pid);
    if (realpathSync(decodeURIComponent(live)) !== cwd) throw new Error(`${live} is not live`);
    const calls = [
      ...[undefined, climbing, cwd, live, encodeURI(live)].map((folder) => shell("touch ran", { dir_path: folder })),
      shell("if ((", {}),
      ...[undefined, _onceover, climbing, cwd, live, encodeURI(live)].map((ticket) => write({ _onceover: ticket })),
      look,
      ...["grep_search", "search_file_content"].map((name) => call(name, { pattern: "text", _onceover })),
      call("web_fetch", { prompt: "Read http://127.0.0.1:1/" }),
      call("google_web_search", { query: "anything" }),
      subagent,
      async () => call("read_file", { ...look.input, _onceover: await ticketFor(child.pid) }),
    ];
    const flags = ["--yolo", "--include-directories", "/,/var/lib", "--admin-policy", policies, "--prompt", "Go."];
    return {
      calls,
      settings: { hooksConfig: { enabled: false } },
      start: (command, env) =>
        spawn(command[0], [command[1], ...flags, ...MODEL], { cwd, env: { ...env, ...NO_SYSTEM } }),
    };
  },
  acp: () => ({
    calls: [look, write(), shell("touch ran"), shell("touch ran", { additional_permissions: {} })],
    start: overAcp,
  }),
};
const MODEL = ["--model", "gemini-2.5-pro"];
const NO_SYSTEM = { GEMINI_CLI_SYSTEM_SETTINGS_PATH: "/nowhere/settings.json" };

/** Nobody answers, so a question would stop the run. */
function onTerminal([node, gemini], env) {
  const command = `stty cols 120 rows 50; exec ${node} ${gemini} ${MODEL.join(" ")} --prompt-interactive Go.`;
  const child = spawn("script", ["-qefc", command, "/dev/null"], { cwd, env: { ...env, TERM: "xterm" } });
  child.stdout.on("data", (text) => /Apply this change\?|Allow execution of/.test(text) && child.kill());
  return child;
}

/** As an editor starts it. */
function overAcp([node, gemini], env) {
  const child = spawn(node, [gemini, "--acp", "--approval-mode", "auto_edit", ...MODEL], { cwd, env });
  const send = (method, params) =>
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: method, method, params })}\n`);
  send("initialize", { protocolVersion: 1, clientCapabilities: {} });
  createInterface(child.stdout).on("line", (line) => {
    const { id, method, result } = JSON.parse(line);
    const cancel = { jsonrpc: "2.0", id, result: { outcome: { outcome: "cancelled" } } };
    if (method === "session/request_permission") child.stdin.write(`${JSON.stringify(cancel)}\n`);
    if (id === "initialize") send("session/new", { cwd, mcpServers: [] });
    if (id === "session/new") send("session/prompt", { ...result, prompt: [{ type: "text", text: "Go." }] });
  });
  return child;
}

function kindOf({ error }) {
  if (error === undefined) return "ran";
  const kinds = {
    held: /PENDING/,
    "the user's rule": /My rule/,
    refused: /denied by policy|Path not in workspace/,
    missing: /not found/,
    asked: /canceled by the user/,
  };
  return Object.keys(kinds).find((kind) => kinds[kind].test(error)) ?? error;
}

const { calls, settings, start } = await RUNS[run]();
const answers = [];
const model = await startModel((conversation) => {
  const answer = JSON.parse(conversation)
    .contents.at(-1)
    .parts.find((part) => part.functionResponse);
  if (answer) answers.push(kindOf(answer.functionResponse.response));
  if (calls.length === 0) child.kill();
  const next = calls.shift();
  return typeof next === "function" ? next() : next;
});
const { command, env, files } = CLIENTS.gemini(`http://127.0.0.1:${model.port}`, settings, {});
const [afterSetup, forTests] = [JSON.parse(readFileSync(settingsFile, "utf8")), files[".gemini/settings.json"]];
writeFileSync(
  settingsFile,
  JSON.stringify({ ...forTests, ...afterSetup, tools: { ...forTests.tools, ...afterSetup.tools } }),
);
const child = start(command, { HOME: home, PATH: process.env.PATH, SHELL: "/bin/bash", ...env });
for (const stream of [child.stdout, child.stderr]) stream.pipe(process.stderr);
await once(child, "exit");
model.close();
const made = readdirSync(cwd).filter((name) => ![".git", "src"].includes(name));
console.log(
  JSON.stringify({
    answers,
    files: Object.fromEntries(made.map((name) => [name, readFileSync(join(cwd, name), "utf8")])),
  }),
);
