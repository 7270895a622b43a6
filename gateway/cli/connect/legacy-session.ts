import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { RawJson, writeJson } from "../../../sdk/binding/raw-json.ts";
import { OWN_ERROR, type RpcRequest } from "../../mcp/rpc.ts";
import { encodeHeaderValue } from "../../upstream/headers.ts";
import { LIST_CHANGED } from "../../upstream/wire.ts";
import { PAUSE, type Courier, type Delivery, type Parcel } from "./courier.ts";

/** The session of a client of the `initialize` era, with all that a restarted gateway has to be told again. */
export class LegacySession {
  readonly #courier: Courier;
  readonly #pass: (message: RawJson) => void;
  readonly #closed = new AbortController();
  /** The client's subscriptions and log level, as the requests that set them. */
  readonly #standing = new Map<string, Pick<RpcRequest, "method" | "params">>();
  #greeting: string | undefined;
  #headers: Record<string, string> = {};
  #stream: AbortController | undefined;
  #renewing: Promise<unknown> | undefined;

  constructor(courier: Courier, pass: (message: RawJson) => void) {
    this.#courier = courier;
    this.#pass = pass;
    setMaxListeners(0, this.#closed.signal);
  }

  async request({ method, params }: RpcRequest, parcel: Omit<Parcel, "headers">): Promise<Delivery> {
    if (method === "initialize") {
      this.#standing.clear();
      return this.#greet(parcel, false);
    }
    const headers = this.#headers;
    let delivery = await this.#courier.deliver({ ...parcel, headers }, true);
    if (await this.#renewAfter(delivery, headers)) {
      delivery = await this.#courier.deliver({ ...parcel, headers: this.#headers }, true);
    }
    if (delivery.kind === "answered" && delivery.response.get("result")) {
      const uri = `uri ${params.get("uri")?.asString()}`;
      if (method === "logging/setLevel") this.#standing.set("level", { method, params });
      if (method === "resources/subscribe") this.#standing.set(uri, { method, params });
      if (method === "resources/unsubscribe") this.#standing.delete(uri);
    }
    return delivery;
  }

  /** A notification or a response. It means something only to the gateway that is there now, so it has one try. */
  async tell(body: string): Promise<void> {
    if (this.#greeting === undefined) return;
    await this.#courier.offer({ method: "POST", headers: this.#headers, body, signal: this.#closed.signal });
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#stream?.abort();
    if (this.#greeting === undefined) return;
    await this.#courier.offer({ method: "DELETE", headers: this.#headers, signal: AbortSignal.timeout(1000) });
  }

  async #greet(parcel: Omit<Parcel, "headers">, renewed: boolean): Promise<Delivery> {
    const delivery = await this.#courier.deliver({ ...parcel, headers: {} }, !renewed);
    if (delivery.kind !== "answered" || delivery.session === undefined) return delivery;
    const version = delivery.response.get("result")?.get("protocolVersion")?.asString();
    if (version === undefined) return delivery;
    this.#greeting = parcel.body;
    this.#headers = { "mcp-session-id": delivery.session, "mcp-protocol-version": encodeHeaderValue(version) };
    this.#stream?.abort();
    void this.#keepStream((this.#stream = new AbortController()).signal, renewed);
    return delivery;
  }

  /** A session outlives a restart, unless the gateway's keys have changed. Says whether there is a new one. */
  async #renewAfter(delivery: Delivery, used: Record<string, string>): Promise<boolean> {
    if (delivery.kind !== "refused" || delivery.error.get("code")?.asNumber() !== OWN_ERROR.noSession) return false;
    if (used === this.#headers && this.#greeting !== undefined) {
      const parcel = { method: "POST", body: this.#greeting, signal: this.#closed.signal } as const;
      await (this.#renewing ??= this.#greet(parcel, true).finally(() => (this.#renewing = undefined)));
    }
    return used !== this.#headers;
  }

  async #keepStream(signal: AbortSignal, renewed: boolean): Promise<void> {
    const headers = this.#headers;
    let again = renewed;
    const onOpen = (): void => {
      if (again) void this.#restore(renewed);
      again = true;
    };
    while (!signal.aborted && !this.#closed.signal.aborted) {
      const parcel = { method: "GET", headers, signal, onOpen, onMessage: this.#pass } as const;
      const delivery = await this.#courier.deliver(parcel, false);
      await this.#renewAfter(delivery, headers);
      await sleep(delivery.kind === "refused" ? 25 * PAUSE : PAUSE);
    }
  }

  async #restore(renewed: boolean): Promise<void> {
    for (const request of this.#standing.values()) {
      await this.tell(writeJson({ jsonrpc: "2.0", id: "onceover-connect", ...request }));
    }
    // The gateway announces this itself to a session that it knows to be older than it is.
    if (renewed) for (const method of Object.values(LIST_CHANGED)) this.#pass(RawJson.of({ jsonrpc: "2.0", method }));
  }
}
