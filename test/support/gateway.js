/**
 * A real `onceover serve`, from the built bin.
 *
 *     const mail = await startRecorder();
 *     const gateway = await startGateway({ mcpServers: { mail: mail.config } });
 *     const { decision } = await gateway.call("mail__send", { to: "ann" });
 *     await gateway.approve(decision.approval_id);
 */
import { randomUUID } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { onCleanup, temporaryDir } from "./cleanup.js";
import { eventually } from "./eventually.js";
import { freshStore, tokenOf, withDefaults } from "./gateway-config.js";
import { request } from "./http.js";
import { runBin, startBin } from "./process.js";
import { rpc } from "./wire.js";

export { tokenOf };

const START_TIMEOUT_MS = 90_000;

/**
 * `config` is the config file as an object; gateway-config.js has the defaults. Options: `store` ("postgres" or
 * "embedded"), `env` for the process, `dir` to hold the config, and `ready: false` not to wait for /readyz.
 * If the gateway exits instead of starting, this rejects with all that it printed.
 */
export async function startGateway(config = {}, { store, dir = temporaryDir(), ...options } = {}) {
  const base = { listen: "127.0.0.1:0", ...(await freshStore(config, store)) };
  return Gateway.start(base, config, { ...options, dir, file: join(dir, "onceover.yaml") });
}

class Gateway {
  /** Such as `http://127.0.0.1:40123`. */
  url;
  /** The config as last written, defaults included. */
  config;
  #base;
  #given;
  #options;
  #processes = [];

  static async start(base, config, options) {
    const gateway = new Gateway();
    gateway.#base = base;
    gateway.#options = options;
    gateway.rewrite(config);
    // Not left to each process: a test may restart a gateway that its whole file shares.
    onCleanup(() => gateway.stop());
    await gateway.#launch();
    return gateway;
  }

  /** The folder of the config file, where its relative paths start. */
  get dir() {
    return this.#options.dir;
  }

  get file() {
    return this.#options.file;
  }

  /** The present process: `pid`, `exited`, and `signal(name)` for SIGHUP, SIGSTOP and the like. */
  get process() {
    return this.#processes.at(-1);
  }

  /** All that it has written to stderr, over all restarts. */
  get log() {
    return this.#processes.map(({ stderr }) => stderr).join("");
  }

  /** The log's whole JSON lines, parsed. */
  get logEntries() {
    return (this.log.match(/^\{.*\n/gm) ?? []).map((line) => JSON.parse(line));
  }

  token(who) {
    return (this.config.agents[who] ?? this.config.approvers[who])?.token ?? tokenOf(who);
  }

  /** `/mcp`, or `/mcp/<server>`. */
  mcpUrl(server) {
    return server === undefined ? `${this.url}/mcp` : `${this.url}/mcp/${server}`;
  }

  /** The HTTP API as `who`, or with no credential. Both methods give `{ status, headers, text, body }`. */
  api(who) {
    const authorization = who && `Bearer ${this.token(who)}`;
    return {
      get: (path) => request(`${this.url}/api/v1${path}`, { headers: { authorization } }),
      /** A string is sent as it is. */
      post: (path, body = {}) =>
        request(`${this.url}/api/v1${path}`, {
          method: "POST",
          headers: { authorization, "content-type": "application/json" },
          body: typeof body === "string" ? body : JSON.stringify(body),
        }),
    };
  }

  /** One MCP request with no session, as `agent`, to `/mcp` or `/mcp/<server>`. wire.js has the other options. */
  rpc(method, params, { agent = Object.keys(this.config.agents)[0], server, ...options } = {}) {
    return rpc(this.mcpUrl(server), method, params, { token: this.token(agent), ...options });
  }

  /** One `tools/call`. `args` is a value or exact JSON text. Gives `{ status, text, result, error, decision }`. */
  call(tool, args = {}, options = {}) {
    return this.rpc("tools/call", { name: tool, arguments: args }, options);
  }

  /** Casts a vote that has to be accepted, and gives the answer's body. To test a refusal, use `api`. */
  async approve(approvalId, who = Object.keys(this.config.approvers)[0]) {
    const api = this.api(who);
    const path = `/approvals/${approvalId}`;
    const { digests } = accepted(await api.get(path), `GET ${path}`);
    return accepted(await api.post(`${path}/approve`, { intent_digest: digests.intent }), `POST ${path}/approve`);
  }

  /** Pins a server as it is now, as an admin who has reviewed it would. Gives the answer's body. */
  async pin(server, who = Object.keys(this.config.approvers)[0]) {
    const api = this.api(who);
    const digest = await eventually(async () => {
      const { items } = accepted(await api.get("/servers"), "GET /servers");
      const found = items.find(({ name }) => name === server);
      return found?.state !== "connecting" && found?.digest;
    });
    return accepted(await api.post(`/servers/${server}/pin`, { digest }), `POST /servers/${server}/pin`);
  }

  /** Runs `onceover ...args` against this gateway as its first approver. A last object has the options of `run`. */
  cli(...args) {
    const { who = Object.keys(this.config.approvers)[0], ...options } =
      typeof args.at(-1) === "object" ? args.pop() : {};
    const env = { ...this.#options.env, ONCEOVER_URL: this.url, ONCEOVER_TOKEN: this.token(who), ...options.env };
    return runBin("onceover", args, { cwd: this.dir, ...options, env });
  }

  /** Replaces the config that was given, in one step. The store stays, and the defaults apply again. */
  rewrite(config) {
    this.#given = config;
    this.config = withDefaults({ ...this.#base, ...config });
    writeFileSync(`${this.file}.new`, stringify(this.config, { aliasDuplicateObjects: false }));
    renameSync(`${this.file}.new`, this.file);
  }

  /** Another gateway on the same database and keys. `changes` replace keys of this one's config. */
  replica(changes = {}, options = {}) {
    const file = join(this.dir, `replica-${randomUUID()}.yaml`);
    const base = { ...this.#base, listen: "127.0.0.1:0" };
    return Gateway.start(base, { ...this.#given, ...changes }, { ...this.#options, ...options, file });
  }

  /** Stops it if it runs, and starts it on the same port, with a new config if one is given. */
  async restart(config = this.#given) {
    await this.stop();
    this.#base = { ...this.#base, listen: new URL(this.url).host };
    this.rewrite(config);
    await this.#launch();
  }

  /** Sends a signal. For one that ends a process, it waits, and gives `{ code, signal }`. */
  async kill(signal = "SIGKILL") {
    return ["SIGHUP", "SIGSTOP", "SIGCONT"].includes(signal) ? this.process.signal(signal) : this.process.kill(signal);
  }

  /** SIGTERM. Gives `{ code, signal }`. */
  stop() {
    return this.process.stop();
  }

  async #launch() {
    const { env, ready = true } = this.#options;
    const child = startBin("onceover", ["serve", "--config", this.file, "--json"], { env, cleanup: false });
    this.#processes.push(child);

    const until = async (what, check) => {
      try {
        await eventually(() => !child.isRunning() || check(), { timeout: START_TIMEOUT_MS });
      } catch (cause) {
        throw new Error(`The gateway never ${what}:\n${child.stdout}${child.stderr}`, { cause });
      }
      if (child.isRunning()) return;
      const { code, signal } = await child.exited;
      throw new Error(`The gateway ended with ${code ?? signal} before it ${what}:\n${child.stdout}${child.stderr}`);
    };
    // With --json, a failure to start is printed on stdout too.
    await until("listened", () => JSON.parse(child.stdout).url);
    this.url = JSON.parse(child.stdout).url;
    if (ready) await until("became ready", async () => (await request(`${this.url}/readyz`)).status === 200);
  }
}

function accepted({ status, text, body }, what) {
  if (status >= 300) throw new Error(`${what} answered ${status}: ${text}`);
  return body;
}
