/** The hook's way to the gateway. `fetch` alone would take longer to load than all of the hook. */
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { attempt, ConfigError, messageOf } from "../../../sdk/errors.ts";
import { writeJson, type Writable } from "../../../sdk/json/raw-json.ts";
import { proxyFor } from "../../../sdk/network/variables.ts";

export interface Gateway {
  readonly url: URL;
  readonly token: string;
}

/** Milliseconds. A gateway that holds a call answers every 3 seconds. */
const MAX_SILENCE = 12_000;

/** A flag outranks the environment, which the client passes on from whoever started it. */
export function findGateway(address: string | undefined, tokenFile: string | undefined): Gateway {
  const url = attempt(() => new URL(address ?? (process.env.ONCEOVER_URL || "http://127.0.0.1:7411")));
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new ConfigError("the gateway's URL must start with http:// or https://, and hold no credentials");
  }
  const token = (tokenFile === undefined ? process.env.ONCEOVER_TOKEN : tokenIn(tokenFile))?.trim() ?? "";
  if (!/^[!-~]+$/.test(token)) {
    throw new ConfigError(tokenFile ? `${tokenFile} holds no agent's token` : "set ONCEOVER_TOKEN to an agent's token");
  }
  return { url, token };
}

function tokenIn(file: string): string {
  const text = readFileSync(file, "utf8");
  const valueOf = (name: string) =>
    new RegExp(String.raw`^\s*(?:export )?${name} *= *["']?([^\s"']+)`, "m").exec(text)?.[1];
  return valueOf("ONCEOVER_AGENT_TOKEN") ?? valueOf("ONCEOVER_TOKEN") ?? text;
}

/** The JSON of a 200. Anything else throws, and nothing is sent again. */
export async function post({ url, token }: Gateway, path: string, body: Writable): Promise<unknown> {
  const target = new URL(`${url.origin}${url.pathname.replace(/(\/mcp(\/[^/]+)?)?\/*$/, "")}/api/v1${path}`);
  const headers = {
    authorization: `Bearer ${token}`,
    "content-type": "application/json",
    "accept-encoding": "identity",
  };
  const isLocal = url.protocol === "http:" && url.hostname === "127.0.0.1";
  const send = isLocal ? sendOnLoopback : proxyFor(url) ? sendByProxy : sendAnywhere;
  const { status, text } = await send(target, headers, writeJson(body)).catch((error: unknown) => {
    throw new Error(`the gateway at ${url.origin} did not answer: ${messageOf(error)}`);
  });
  const answer = attempt(() => JSON.parse(text) as { detail?: string } | null);
  if (status === 200 && answer) return answer;
  throw new Error(`the gateway at ${url.origin} answered ${status}: ${answer?.detail ?? "with no decision"}`);
}

type Send = (url: URL, headers: Record<string, string>, body: string) => Promise<{ status: number; text: string }>;

/** Kept for the next post. A run of the hook has one gateway, and one post at a time. */
let kept: Socket | undefined;

/** Loading `node:http` takes a quarter of `node -e 0`. An HTTP/1.0 answer has no chunks: it ends at its length, or at the close. */
const sendOnLoopback: Send = (url, headers, body) =>
  new Promise((resolve, reject) => {
    const all = { ...headers, host: url.host, connection: "keep-alive", "content-length": Buffer.byteLength(body) };
    const head = [`POST ${url.pathname} HTTP/1.0`, ...Object.entries(all).map(([name, value]) => `${name}: ${value}`)];
    const address = { host: url.hostname, port: Number(url.port || 80), timeout: MAX_SILENCE };
    const socket = kept?.writable ? kept : connect(address).setEncoding("utf8");
    let sofar = "";
    function read(chunk?: string): void {
      sofar += chunk ?? "";
      const [, status, fields = "", text = ""] = /^HTTP\/1\.[01] (\d{3})(.*?)\r\n\r\n(.*)$/s.exec(sofar) ?? [];
      if (chunk && Buffer.byteLength(text) !== Number(/^content-length: *(\d+)/im.exec(fields)?.[1])) return;
      socket.off("data", read).off("end", read).off("error", reject).off("timeout", giveUp);
      if (/^connection: *keep-alive/im.test(fields)) kept = socket;
      else socket.destroy();
      if (status) resolve({ status: Number(status), text });
      else reject(new Error("it closed the connection"));
    }
    const giveUp = () => reject(new Error("it is silent"));
    socket.on("data", read).on("end", read).on("error", reject).on("timeout", giveUp);
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
  });

const sendAnywhere: Send = async (url, headers, body) => {
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: "POST", headers, timeout: MAX_SILENCE }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk: string) => (text += chunk));
      response.on("error", reject).on("end", () => resolve({ status: response.statusCode ?? 0, text }));
    });
    sent.on("error", reject).on("timeout", () => reject(new Error("it is silent")));
    sent.end(body);
  });
};

const sendByProxy: Send = async (url, headers, body) => {
  const { poolFor } = await import("../../../sdk/network/dispatcher.ts");
  const pool = poolFor(url, { headersTimeout: MAX_SILENCE, bodyTimeout: MAX_SILENCE });
  const response = await pool.request({ method: "POST", path: url.pathname, headers, body, reset: true });
  return { status: response.statusCode, text: await response.body.text() };
};
