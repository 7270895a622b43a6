/**
 * The real coding agents, from this folder's own install. Each runs with a scratch HOME, an empty environment, a dummy key
 * and a read-only disk, in a network namespace whose loopback leads only to the scripted model and the gateway.
 */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { forward } from "./forward.js";
import { startModel } from "./scripted-model.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const installed = (path) => here(`node_modules/${path}`);

export const hasClients =
  existsSync(installed(".bin/codex")) &&
  spawnSync("bwrap", ["--unshare-net", "--ro-bind", "/", "/", "true"]).status === 0;

/** Settings for the whole machine, which the clients must not see. */
const MANAGED = ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli"];

const BYPASSES = ["--dangerously-bypass-hook-trust", "--yolo"];

/** None of them asks anything by itself here, so only the hook can stop a call. */
export const CLIENTS = {
  "claude-code": (model, settings, mcpServers) => ({
    command: [installed(`@anthropic-ai/claude-code-linux-${process.arch}/claude`), "-p", "Go.", "--model", "sonnet"],
    env: { ANTHROPIC_BASE_URL: model, ANTHROPIC_API_KEY: "dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    files: {
      ".claude/settings.json": {
        permissions: { defaultMode: "default", allow: ["Bash", "Edit", "Write"] },
        ...settings,
      },
      ".claude.json": { mcpServers },
    },
  }),
  codex: (model, settings, mcpServers) => ({
    command: [process.execPath, installed(".bin/codex"), "exec", "--dangerously-bypass-hook-trust", "Go."],
    env: { DUMMY_KEY: "dummy" },
    files: {
      ".codex/hooks.json": settings,
      ".codex/config.toml": `
        model = "gpt-5.5"
        model_provider = "scripted"
        sandbox_mode = "danger-full-access"
        features = { plugins = false, apps = false, shell_snapshot = false, unified_exec_tty = false }
        model_providers.scripted = { name = "scripted", base_url = "${model}/v1", env_key = "DUMMY_KEY" }
        ${Object.entries(mcpServers)
          .map(
            ([name, { url, headers }]) => `
          [mcp_servers.${name}]
          url = "${url}"
          required = true
          default_tools_approval_mode = "approve"
          http_headers = { Authorization = "${headers.Authorization}" }`,
          )
          .join("")}`,
    },
  }),
  gemini: (model, settings, mcpServers) => ({
    command: [process.execPath, installed(".bin/gemini"), "--yolo", "--model", "gemini-2.5-pro", "--prompt", "Go."],
    env: {
      GOOGLE_GEMINI_BASE_URL: model,
      GEMINI_API_KEY: "dummy",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
      GEMINI_CLI_NO_RELAUNCH: "true",
    },
    files: {
      ".gemini/settings.json": {
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        tools: { useRipgrep: false },
        mcpServers,
        ...settings,
      },
    },
  }),
};

/**
 * Runs a client to its end in `cwd`, which is inside `home`. `script` is an async generator: it yields tool calls as
 * `{ name, input }`, and gets back the conversation after each. With `files: false` the client's settings are left as they are.
 * `adopt` is called once they are written, and the client then runs with no flag that spares it its own checks, but for `flags`.
 */
export async function runClient(
  name,
  { home, cwd, gatewayUrl, settings, mcpServers = {}, script, files, adopt, flags = [], signal },
) {
  let failure;
  const model = await startModel((conversation) =>
    script.next(conversation).then(
      ({ value }) => value,
      (error) => void (failure = error),
    ),
  );
  const client = CLIENTS[name](`http://127.0.0.1:${model.port}`, settings, mcpServers);
  for (const [path, content] of files === false ? [] : Object.entries(client.files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  await adopt?.();
  const command = client.command.filter((word) => !adopt || !BYPASSES.includes(word));
  const ports = [model.port, Number(new URL(gatewayUrl).port)];
  const ways = await Promise.all(ports.map((port) => forward(join(home, `${port}.sock`), port)));
  const walls = [
    "--unshare-net --unshare-pid --die-with-parent --ro-bind / / --dev /dev --proc /proc".split(" "),
    MANAGED.filter(existsSync).flatMap((folder) => ["--tmpfs", folder]),
    ["--bind", home, home, "--chdir", cwd],
  ].flat();
  mkdirSync(join(home, "tmp"), { recursive: true });
  const path = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const env = { HOME: home, TMPDIR: join(home, "tmp"), PATH: path, SHELL: "/bin/bash", ...client.env };
  const inside = [process.execPath, here("inside.js"), home, ports.join(), ...command, ...flags];
  try {
    const child = spawn("bwrap", [...walls, ...inside], { env, signal, stdio: ["ignore", "pipe", "pipe"] });
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    if (failure) throw failure;
    if (code !== 0 || !(await script.next()).done)
      throw new Error(`${name} ended early, with ${code}:\n${stdout}${stderr}`);
    return stdout + stderr;
  } finally {
    model.close();
    for (const way of ways) way.close();
  }
}
