/** Drives the gateway's client side directly, as the relay does. */
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import pino from "pino";
import { Upstreams } from "../../gateway/upstream/upstreams.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import { onCleanup } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";

export const LIMITS = { upstreamAnswer: 64 * 2 ** 20, listPages: 100, connections: 8 };

export const script = (name, ...args) => ({
  command: process.execPath,
  args: [fileURLToPath(new URL(`servers/${name}.js`, import.meta.url)), ...args],
});

export function settingsOf(config) {
  const any = { name: "one", timeout: 30_000, tenants: ["acme"], isolation: "auto", forwardRoots: false };
  const kind = config.url ? { type: "http", headers: {} } : { type: "stdio", args: [], env: {}, cwd: process.cwd() };
  return { ...any, ...kind, ...config };
}

export function clientOf({ capabilities = {}, roots, ...more } = {}) {
  const declared = { capabilities: RawJson.of(capabilities), roots: roots && RawJson.of(roots) };
  return { tenant: "acme", agent: "coder", session: "s1", ...declared, ...more };
}

/** Configures one server, and does not wait for it. */
export function configure(config, { limits, ...deps } = {}) {
  const logged = [];
  const upstreams = new Upstreams({ log: pino({}, { write: (line) => logged.push(line) }), ...deps });
  onCleanup(() => upstreams.close());
  const server = settingsOf(config);
  upstreams.configure([server], { ...LIMITS, ...limits });
  const connection = (client) => upstreams.connection(server, clientOf(client));
  return {
    upstreams,
    server,
    logged,
    connection,
    status: () => upstreams.status("acme")[0],
    call: (name, args = {}, { client, ...more } = {}) =>
      connection(client).request({ method: "tools/call", params: { name, arguments: args }, ...more }),
    listen: (client, onRequest) => {
      const heard = [];
      const onNotification = (method, params) => heard.push({ method, params: params?.rounded() });
      const listening = upstreams.listen(server.name, clientOf(client), { onNotification, onRequest });
      return { listening, heard: (ending) => heard.filter(({ method }) => method.endsWith(ending)) };
    },
  };
}

export async function connect(config, options) {
  const one = configure(config, options);
  await eventually(() => one.status().state === "ready");
  return one;
}

/** The text of a tool's result. Any other reply is an error that shows it. */
export function textOf(reply) {
  if (reply.kind !== "result") throw new Error(`No result: ${JSON.stringify(reply)}`);
  return reply.result.rounded().content[0].text;
}

/** A killed process that nobody has reaped yet is not alive. */
export function isAlive(pid) {
  try {
    process.kill(Number(pid), 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
