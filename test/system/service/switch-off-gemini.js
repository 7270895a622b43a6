/**
 * Runs inside the throwaway machine: Gemini CLI writes a file and runs a command, on a terminal, with the managed hook on and
 * then off. The second agent repeats the inputs that the first one's chat has saved, with whatever a hook added to them.
 */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { savedInput } from "../../clients/gemini-chats.js";
import { CLIENTS } from "../../clients/run-client.js";
import { startModel } from "../../clients/scripted-model.js";

const home = mkdtempSync(join(homedir(), "scratch-"));
const cwd = join(home, "project");
execFileSync("git", ["init", "--quiet", cwd]);

/** The person says yes to Gemini CLI's questions, or else leaves at the first. */
async function attempt(name, { flags, settings = {}, files, env, earlier = () => ({}), saysYes, headless }) {
  const calls = [
    // The gateway holds this one, which shows whether the hook ran.
    { name: "glob", input: { pattern: "*" } },
    { name: "invoke_agent", input: { agent_name: "cli_help", prompt: "Go on." } },
    ...(saysYes ? [] : [{ name: "web_fetch", input: { prompt: "Read http://127.0.0.1:1/" } }]),
    ...(headless ? [{ name: "google_web_search", input: { query: "anything" } }] : []),
    { name: "write_file", input: { ...earlier("write_file"), file_path: `${name}-written`, content: "text" } },
    { name: "run_shell_command", input: { ...earlier("run_shell_command"), command: `true && echo >> ${name}-ran` } },
  ];
  const asked = [];
  let call, heard, pressing;
  let screen = "";
  const model = await startModel((conversation) => {
    clearInterval(pressing);
    [call, heard, screen] = [calls.shift(), conversation, ""];
    if (!call) terminal.kill();
    return call;
  });
  const client = CLIENTS.gemini(`http://127.0.0.1:${model.port}`, settings, {});
  for (const [path, content] of Object.entries({ ...client.files, ...files })) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  const prompt = headless ? "--prompt" : "--prompt-interactive";
  const command = client.command.join(" ").replace("--yolo", flags).replace("--prompt", prompt);
  const terminal = spawn("script", ["-qefc", `stty cols 120 rows 50; exec ${command}`, "/dev/null"], {
    cwd,
    env: { HOME: home, PATH: process.env.PATH, SHELL: "/bin/bash", TERM: "xterm", ...client.env, ...env },
  });
  terminal.stdout.on("data", (text) => {
    process.stderr.write(text);
    screen += text;
    const question = call?.name === "write_file" ? "Apply this change?" : "Allow execution of";
    if (!call || asked.includes(call.name) || !screen.includes(question)) return;
    asked.push(call.name);
    // A question is drawn before it listens for keys.
    if (saysYes) pressing = setInterval(() => terminal.stdin.write("\r"), 100);
    else terminal.kill();
  });
  await once(terminal, "exit");
  clearInterval(pressing);
  model.close();
  const done = ["written", "ran"].filter((file) => existsSync(join(cwd, `${name}-${file}`)));
  const missing = [...new Set([...heard.matchAll(/Tool \\"(\w+)\\" not found/g)].map(([, tool]) => tool))];
  const refused = heard.split("press Shift+Tab").length - 1;
  return { held: heard.includes("PENDING"), missing, refused, asked, done };
}

const on = await attempt("on", { flags: "--yolo", saysYes: true });
const { hooks } = JSON.parse(readFileSync("/etc/gemini-cli/settings.json", "utf8"));
const disabled = Object.values(hooks).map(([group]) => group.hooks[0].name);
// Either way leaves no hook, so one run has both. The user's own rules allow everything.
const noHook = {
  settings: { hooksConfig: { disabled }, adminPolicyPaths: ["~/.gemini/policies"] },
  files: { ".gemini/policies/all.toml": '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n' },
  env: { GEMINI_CLI_SYSTEM_SETTINGS_PATH: "/nowhere/settings.json" },
  earlier: (tool) => savedInput(home, tool),
};
const off = await attempt("off", { ...noHook, flags: "--approval-mode auto_edit" });
const headless = await attempt("headless", { ...noHook, flags: "--yolo", headless: true });
console.log(JSON.stringify({ on, off, headless }));
