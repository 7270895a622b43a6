/** The load generator's MCP client: one session, kept-alive sockets, and every answer checked. */
import { randomUUID } from "node:crypto";
import { Pool } from "undici";

const VERSION = "2025-11-25";
const RUN = randomUUID().slice(0, 8);
let orders = 0;

/** Arguments that no other call has had. */
export function newOrder() {
  const number = ++orders;
  return {
    order: `${RUN}-${number}`,
    amount: 100 + (number % 9000),
    note: "As agreed with the customer by telephone.",
  };
}

export class Caller {
  /** How many calls were answered, and the least and greatest number that the upstream gave one of them. */
  tally = { answered: 0, first: Infinity, last: 0 };
  #pool;
  #path;
  #headers;
  #governed;
  #ids = 0;

  /** With a token, the peer is Onceover, and each answer must carry its decision. */
  constructor(url, token) {
    const { origin, pathname } = new URL(url);
    this.#pool = new Pool(origin, { headersTimeout: 0, bodyTimeout: 0 });
    this.#path = pathname;
    this.#governed = token !== undefined;
    this.#headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    if (token) this.#headers.authorization = `Bearer ${token}`;
  }

  async initialize() {
    const params = { protocolVersion: VERSION, capabilities: {}, clientInfo: { name: "bench", version: "1" } };
    const { status, headers } = await this.post(
      JSON.stringify({ jsonrpc: "2.0", id: 0, method: "initialize", params }),
    );
    if (status !== 200) throw new Error(`initialize was answered with ${status}`);
    if (headers["mcp-session-id"]) this.#headers["mcp-session-id"] = headers["mcp-session-id"];
    this.#headers["mcp-protocol-version"] = VERSION;
    await this.post(JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" }));
    return this;
  }

  post(body, path = this.#path, method = "POST") {
    return new Promise((resolve, reject) => {
      const chunks = [];
      let head;
      this.#pool.dispatch(
        { method, path, headers: this.#headers, body },
        {
          onRequestStart() {},
          onResponseStart: (_, status, headers) => (head = { status, headers }),
          onResponseData: (_, chunk) => chunks.push(chunk),
          onResponseEnd: () => resolve({ ...head, text: Buffer.concat(chunks).toString() }),
          onResponseError: (_, error) => reject(error),
        },
      );
    });
  }

  /** The HTTP API's answer. Without a body it is a GET. */
  async api(path, body) {
    const { status, text } = await this.post(body && JSON.stringify(body), `/api/v1${path}`, body ? "POST" : "GET");
    if (status >= 300) throw new Error(`${path} was answered with ${status}: ${text}`);
    return JSON.parse(text);
  }

  /** The result of a `tools/call`, whatever it says. */
  async send(name, args) {
    const id = ++this.#ids;
    const request = { jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args } };
    const { status, text } = await this.post(JSON.stringify(request));
    const message = JSON.parse(text.startsWith("{") ? text : (/^data: ?(\{.*)$/m.exec(text)?.[1] ?? "{}"));
    if (status !== 200 || message.id !== id || !message.result) throw new Error(`${status}: ${text.slice(0, 500)}`);
    return message.result;
  }

  async call(args = newOrder(), name = "book") {
    return this.check(args, await this.send(name, args));
  }

  /** Gives the upstream's receipt, and throws unless it is the one for these arguments. */
  check(args, result) {
    const [first, second] = result.content;
    const receipt = result.isError ? {} : JSON.parse(first.text);
    const decision = result._meta?.["onceover/decision"];
    const certified = decision?.status === "EXECUTED" && decision.certificates.length === 2 && !decision.replayed;
    const whole = receipt.noted === args.note.length && (second?.text.length ?? 0) >= (args.pad ?? 0);
    if (receipt.order !== args.order || !whole || certified !== this.#governed)
      throw new Error(`a wrong answer for ${args.order}: ${JSON.stringify(result).slice(0, 500)}`);
    const { tally } = this;
    tally.answered++;
    tally.first = Math.min(tally.first, receipt.nth);
    tally.last = Math.max(tally.last, receipt.nth);
    return receipt;
  }

  /** Throws unless the upstream has counted as many calls as were answered since the last time. */
  reconcile() {
    const { answered, first, last } = this.tally;
    this.tally = { answered: 0, first: Infinity, last: 0 };
    if (last - first + 1 !== answered) throw new Error(`${answered} answers, for ${last - first + 1} calls upstream`);
  }

  close() {
    return this.#pool.destroy();
  }
}
