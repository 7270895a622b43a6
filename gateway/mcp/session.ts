import { writeJson, type RawJson } from "../../sdk/json/raw-json.ts";
import { timeoutSignal } from "../../sdk/within.ts";
import type { AgentSettings } from "../config/settings.ts";
import type { Ask } from "../relay/peer.ts";
import type { Answer } from "../upstream/exchange.ts";
import { errorAnswer } from "../upstream/message.ts";
import { ERROR } from "../upstream/wire.ts";
import type { Endpoint } from "./endpoint.ts";
import { Interests } from "./interests.ts";
import type { Outlet } from "./outlet.ts";
import { notificationText } from "./rpc.ts";
import { atTokenExpiry } from "./token-expiry.ts";

export type Send = (json: string) => boolean;

const ROOTS_PATIENCE = 10_000;
const EARLY_CANCELLATIONS = { count: 100, idLength: 256, lead: 10_000 };
const UNASKED = errorAnswer(ERROR.internal, "The client could not be asked, or did not answer.");

/** What this replica knows of a client of the `initialize` era. None of it is needed to decide on a call. */
export class Session {
  readonly id: string;
  readonly endpoint: Endpoint;
  readonly interests: Interests;
  capabilities: RawJson;
  clientName: string | undefined;
  logLevel: string | undefined;
  /** The stream that carries what belongs to no request. */
  stream: Outlet | undefined;
  /** The agent, as it came to open that stream. */
  streamOpener: AgentSettings | undefined;
  /** The agent as it has come to this session, once for each token of the config. */
  readonly #callers = new Map<string | undefined, AgentSettings>();
  readonly send: Send = (json) => this.stream?.send(json) ?? false;
  usedAt = performance.now();
  /** What cancels each request under way, by id. Some clients use one id for all of them. */
  readonly #requests = new Map<string, Set<() => void>>();
  /** For each id that was cancelled while not under way: a request with it that arrives before then is not served. */
  readonly #cancelledEarly = new Map<string, number>();
  /** The ids of the latest requests. */
  readonly #used = new Set<string>();
  readonly #asked = new Map<string, (answer: Answer) => void>();
  #questions = 0;
  #roots: Promise<RawJson | undefined> | undefined;
  #expires = 0;
  #expiry: NodeJS.Timeout | undefined;

  constructor(id: string, endpoint: Endpoint, capabilities: RawJson) {
    this.id = id;
    this.endpoint = endpoint;
    this.capabilities = capabilities;
    this.interests = new Interests(endpoint, {
      onNotification: (method, params) => this.send(notificationText(method, params)),
      onRequest: this.askBy(this.send),
    });
  }

  get busy(): boolean {
    return this.#requests.size > 0 || this.stream?.closed === false;
  }

  /** The stream lasts as long as the latest access token that the session has been used with. */
  usedBy(endpoint: Endpoint): void {
    this.usedAt = performance.now();
    this.#callers.set(endpoint.agent.usedTokenHash, endpoint.agent);
    const expires = endpoint.agent.oauth?.expires;
    if (expires === undefined || (this.#expiry && expires <= this.#expires)) return;
    this.#expires = expires;
    clearTimeout(this.#expiry);
    this.#expiry = atTokenExpiry(endpoint, () => this.#endStream());
  }

  /** False if no credential that it was used with is left. Otherwise it loses only a stream that another one opened. */
  outlives(isKnown: (agent: AgentSettings) => boolean): boolean {
    if (![...this.#callers.values()].some(isKnown)) return false;
    if (this.streamOpener && !isKnown(this.streamOpener)) {
      this.streamOpener = undefined;
      clearTimeout(this.#expiry);
      this.#endStream();
    }
    return true;
  }

  #endStream(): void {
    // Over HTTP+SSE, the answers to requests that came in time still need the stream.
    this.#expiry = this.#requests.size > 0 ? setTimeout(() => this.#endStream(), 1000).unref() : undefined;
    if (!this.#expiry) this.stream?.finish([]);
  }

  /** Notes a request until the returned function is called, so that the client can cancel it. */
  begin(id: RawJson, cancel: () => void): () => void {
    const key = keyOf(id);
    const twins = this.#requests.get(key) ?? new Set();
    if (id.text.length <= EARLY_CANCELLATIONS.idLength) trim(this.#used.add(key));
    this.#requests.set(key, twins.add(cancel));
    return () => {
      this.usedAt = performance.now();
      if (twins.delete(cancel) && twins.size === 0) this.#requests.delete(key);
    };
  }

  /** With several requests under one id there is no telling which is meant, so none is cancelled. */
  cancel(id: RawJson, at: number): void {
    const [only, ...others] = this.#requests.get(keyOf(id)) ?? [];
    if (others.length === 0) only?.();
    if (only || id.text.length > EARLY_CANCELLATIONS.idLength) return;
    // A request can come after its cancellation, on a slower connection. But an id that has been used may be used again.
    const lead = this.#used.has(keyOf(id)) ? 0 : EARLY_CANCELLATIONS.lead;
    trim(this.#cancelledEarly.set(keyOf(id), at + lead));
  }

  /** Whether a cancellation has overtaken the request that arrived with this id at that time. */
  wasCancelled(id: RawJson, arrivedAt: number): boolean {
    const until = this.#cancelledEarly.get(keyOf(id)) ?? -Infinity;
    if (until < arrivedAt) return false;
    this.#cancelledEarly.set(keyOf(id), Math.min(until, performance.now()));
    return true;
  }

  /** Puts requests to the client over `send`, under ids that no server and no earlier gateway has used. */
  askBy(send: Send): Ask {
    return (method, params, signal) =>
      new Promise((resolve) => {
        const id = `onceover-${this.endpoint.relay.lifetime.gatewayId.slice(-8)}-${++this.#questions}`;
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
    const roots = ask("roots/list", undefined, timeoutSignal(ROOTS_PATIENCE)).then(rootsIn);
    if (sent) this.#roots = roots;
    return roots;
  }

  forgetRoots(): void {
    this.#roots = undefined;
  }

  close(): void {
    clearTimeout(this.#expiry);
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

/** A new text, since a part of a request's body would keep all of it in memory. */
function keyOf(id: RawJson): string {
  return JSON.stringify(id.asString() ?? [id.text]);
}

function trim(ids: Set<string> | Map<string, number>): void {
  const [oldest = ""] = ids.keys();
  if (ids.size > EARLY_CANCELLATIONS.count) ids.delete(oldest);
}
