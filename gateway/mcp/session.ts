import { writeJson, type RawJson } from "../../sdk/binding/raw-json.ts";
import type { Ask } from "../relay/peer.ts";
import type { Answer } from "../upstream/exchange.ts";
import { errorAnswer } from "../upstream/message.ts";
import { ERROR } from "../upstream/wire.ts";
import type { Endpoint } from "./endpoint.ts";
import { Interests } from "./interests.ts";
import type { Outlet } from "./outlet.ts";
import { notificationText } from "./rpc.ts";

export type Send = (json: string) => boolean;

const ROOTS_PATIENCE = 10_000;
const UNASKED = errorAnswer(ERROR.internal, "The client could not be asked, or did not answer.");

/** What this replica knows of a client of the `initialize` era. None of it is needed to decide on a call. */
export class Session {
  readonly id: string;
  readonly endpoint: Endpoint;
  readonly interests: Interests;
  capabilities: RawJson;
  logLevel: string | undefined;
  /** The stream that carries what belongs to no request. */
  stream: Outlet | undefined;
  usedAt = performance.now();
  /** What cancels each request under way, by id. Some clients use one id for all of them. */
  readonly #requests = new Map<string, Set<() => void>>();
  readonly #asked = new Map<string, (answer: Answer) => void>();
  #questions = 0;
  #roots: Promise<RawJson | undefined> | undefined;

  constructor(id: string, endpoint: Endpoint, capabilities: RawJson) {
    this.id = id;
    this.endpoint = endpoint;
    this.capabilities = capabilities;
    const send: Send = (json) => this.stream?.send(json) ?? false;
    this.interests = new Interests(endpoint, {
      onNotification: (method, params) => send(notificationText(method, params)),
      onRequest: this.askBy(send),
    });
  }

  get busy(): boolean {
    return this.#requests.size > 0 || this.stream?.closed === false;
  }

  /** Notes a request until the returned function is called, so that the client can cancel it. */
  begin(id: RawJson, cancel: () => void): () => void {
    const key = keyOf(id);
    const twins = this.#requests.get(key) ?? new Set();
    this.#requests.set(key, twins.add(cancel));
    return () => {
      this.usedAt = performance.now();
      if (twins.delete(cancel) && twins.size === 0) this.#requests.delete(key);
    };
  }

  /** With several requests under one id there is no telling which is meant, so none is cancelled. */
  cancel(id: RawJson): void {
    const [only, ...others] = this.#requests.get(keyOf(id)) ?? [];
    if (others.length === 0) only?.();
  }

  /** Puts requests to the client over `send`, under ids that no server and no earlier gateway has used. */
  askBy(send: Send): Ask {
    return (method, params, signal) =>
      new Promise((resolve) => {
        const id = `onceover-${this.endpoint.relay.authority.gatewayId.slice(-8)}-${++this.#questions}`;
        const settle = (answer: Answer): void => {
          this.#asked.delete(id);
          signal.removeEventListener("abort", withdraw);
          resolve(answer);
        };
        const withdraw = (): void => {
          send(notificationText("notifications/cancelled", { requestId: id }));
          settle(UNASKED);
        };
        this.#asked.set(id, settle);
        signal.addEventListener("abort", withdraw);
        if (signal.aborted || !send(writeJson({ jsonrpc: "2.0", id, method, params }))) settle(UNASKED);
      });
  }

  takeAnswer(id: RawJson, answer: Answer): void {
    this.#asked.get(id.asString() ?? "")?.(answer);
  }

  /** Asked once, and again after the client says that they have changed, or if the question could not be sent. */
  roots(send: Send): Promise<RawJson | undefined> {
    if (this.#roots) return this.#roots;
    let sent = false;
    const ask = this.askBy((json) => (sent = send(json)));
    const roots = ask("roots/list", undefined, AbortSignal.timeout(ROOTS_PATIENCE)).then(rootsIn);
    if (sent) this.#roots = roots;
    return roots;
  }

  forgetRoots(): void {
    this.#roots = undefined;
  }

  close(): void {
    this.interests.close();
    this.stream?.finish([]);
    for (const settle of this.#asked.values()) settle(UNASKED);
    for (const twins of this.#requests.values()) for (const cancel of twins) cancel();
    this.endpoint.relay.upstreams.endSession(this.id);
  }
}

export function rootsIn(answer: Answer): RawJson | undefined {
  const roots = answer.kind === "result" ? answer.result.get("roots") : undefined;
  return roots?.isArray ? roots : undefined;
}

function keyOf(id: RawJson): string {
  const text = id.asString();
  return text === undefined ? id.text : `"${text}`;
}
