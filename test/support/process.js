/** Real processes: the built bins, or any other program. */
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onCleanup } from "./cleanup.js";

export const projectRoot = fileURLToPath(new URL("../..", import.meta.url));

/** The built script of `onceover` or `verify-evidence`. */
export const binPath = (name) => join(projectRoot, "dist/gateway/cli", `${name}.js`);

const GRACE_MS = 10_000;
const running = new Set();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/**
 * Starts a program. `env` is added to this process's own, and other options go to `spawn`. The handle's `stdout` and
 * `stderr` grow as it prints, and `exited` gives `{ code, signal, stdout, stderr }`. With `cleanup: false` the caller
 * answers for ending it.
 */
export function start(command, args = [], { env, cleanup = true, ...options } = {}) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  running.add(child);
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  // A program may exit without reading its input.
  child.stdin.on("error", () => {});
  child.on("error", (error) => (output.stderr += `${error.message}\n`));

  const exited = new Promise((resolve) => {
    child.on("close", (code, signal) => {
      running.delete(child);
      resolve({ code, signal, stdout: output.stdout, stderr: output.stderr });
    });
  });

  const handle = Object.assign(output, {
    pid: child.pid,
    stdin: child.stdin,
    exited,
    isRunning: () => running.has(child),
    /** Sends a signal and waits for the exit. For one that does not end the process, use `signal`. */
    kill(name = "SIGKILL") {
      child.kill(name);
      return exited;
    },
    signal: (name) => void child.kill(name),
    /** SIGTERM, and SIGKILL if that is not heeded. */
    async stop() {
      const timer = setTimeout(() => {
        child.kill("SIGKILL");
        // A grandchild that holds the pipes open must not hold up the test.
        child.stdout.destroy();
        child.stderr.destroy();
      }, GRACE_MS);
      child.kill("SIGCONT");
      return handle.kill("SIGTERM").finally(() => clearTimeout(timer));
    },
  });
  if (cleanup) onCleanup(() => handle.stop());
  return handle;
}

/** Runs a program to its end, with `input` on stdin. A failure is a value: `{ code, signal, stdout, stderr }`. */
export function run(command, args, { input, ...options } = {}) {
  const child = start(command, args, options);
  child.stdin.end(input);
  return child.exited;
}

/** Like `run`, for a step that has to work. Gives stdout. */
export async function mustRun(command, args, options) {
  const { code, signal, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} ended with ${code ?? signal}:\n${stdout}${stderr}`);
  return stdout;
}

/** Flags of V8 for the tests' own processes and the bins that they start. NODE_OPTIONS takes few of them. */
export const v8Flags = process.env.TEST_V8_FLAGS?.split(" ") ?? [];

const binArgs = (name, args) => [...v8Flags, binPath(name), ...args];
export const startBin = (name, args = [], options) => start(process.execPath, binArgs(name, args), options);
export const runBin = (name, args = [], options) => run(process.execPath, binArgs(name, args), options);

/** A killed process that nobody has reaped yet is not alive. */
export function isAlive(pid) {
  try {
    process.kill(Number(pid), 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
