/**
 * A hook's whole run against `node -e 0`, taking turns so that both meet the same load. A shared machine has slow spells,
 * so it measures again while a median is above the target, and exits with 1 if the last try is too.
 * Build first. `node bench/hook.js [DATABASE_URL]`: with no database, the gateway has the embedded store.
 */
import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";

const RUNS = 60;
const TRIES = 4;
const TARGET = 2.5;

const built = (name) => fileURLToPath(new URL(`../dist/gateway/cli/${name}`, import.meta.url));
const home = mkdtempSync(join(tmpdir(), "onceover-bench-"));
const cwd = join(home, "project");
mkdirSync(join(cwd, ".git"), { recursive: true });
writeFileSync(join(cwd, "notes.txt"), "one\n");
const env = { HOME: home, ONCEOVER_TOKEN: randomUUID() };

function node(args, input) {
  const started = performance.now();
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { input, env, encoding: "utf8" });
  if (status !== 0 || stderr) throw new Error(stderr);
  return { ms: performance.now() - started, stdout };
}

function rulesOf(client) {
  const preset = parse(node([built("onceover.js"), "policy", "preset", client]).stdout);
  return preset.rules ?? preset;
}

function meetsTarget() {
  const times = { "node -e 0": [], "before a tool": [], "after a tool": [], "with a ticket": [] };
  const hook = (event, client = "claude-code") => node([built("onceover-hook.cjs"), client], JSON.stringify(event));
  for (let run = 0; run < RUNS; run++) {
    const call = {
      cwd,
      tool_use_id: randomUUID(),
      tool_name: "Bash",
      tool_input: { command: "cat notes.txt | wc -l" },
    };
    const [bare, before] = [node(["-e", "0"]), hook({ ...call, hook_event_name: "PreToolUse" })];
    if (!before.stdout.includes('"allow"')) throw new Error(before.stdout);
    const after = hook({ ...call, hook_event_name: "PostToolUse", tool_response: { stdout: "1" } });
    const gemini = (event) => hook({ ...call, tool_name: "run_shell_command", ...event }, "gemini");
    const ticketed = gemini({ hook_event_name: "BeforeTool" });
    if (!ticketed.stdout.includes("ticket-allowed")) throw new Error(ticketed.stdout);
    gemini({ hook_event_name: "AfterTool", ...JSON.parse(ticketed.stdout).hookSpecificOutput, tool_response: {} });
    const runs = [bare, before, after, ticketed];
    Object.values(times).forEach((list, index) => list.push(runs[index].ms));
  }
  const median = (list) => list.toSorted((one, other) => one - other)[RUNS / 2];
  const ratios = Object.entries(times).map(([name, list]) => {
    const ratio = median(list) / median(times["node -e 0"]);
    console.log(`${name}: ${median(list).toFixed(1)} ms, ${ratio.toFixed(2)} times`);
    return ratio;
  });
  return Math.max(...ratios) <= TARGET;
}

// As after `setup`, so that Gemini CLI's command gets a ticket.
mkdirSync(join(home, ".gemini/policies"), { recursive: true });
writeFileSync(join(home, ".gemini/policies/zz-onceover.toml"), "");
writeFileSync(join(home, ".gemini/settings.json"), '{ "tools": { "shell": { "enableInteractiveShell": false } } }');
const config = {
  listen: "127.0.0.1:0",
  database: process.argv[2],
  agents: { coder: { token: env.ONCEOVER_TOKEN } },
  approvers: { owner: { token: randomUUID() } },
  mcpServers: { "claude-code": { type: "external" }, gemini: { type: "external" } },
  rules: ["claude-code", "gemini"].flatMap(rulesOf),
};
writeFileSync(join(home, "onceover.yaml"), JSON.stringify(config));
const serve = [built("onceover.js"), "serve", "--json"];
const gateway = spawn(process.execPath, serve, { cwd: home, env, stdio: ["ignore", "pipe", "ignore"] });
try {
  const [said] = await once(gateway.stdout, "data");
  env.ONCEOVER_URL = JSON.parse(said).url;
  if (!env.ONCEOVER_URL) throw new Error(String(said));
  process.exitCode = Array.from({ length: TRIES }).some(meetsTarget) ? 0 : 1;
} finally {
  gateway.kill();
  await once(gateway, "exit");
  rmSync(home, { recursive: true });
}
