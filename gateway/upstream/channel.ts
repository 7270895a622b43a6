import { EMPTY_OBJECT, RawJson, writeJson, type Writable } from "../../sdk/binding/raw-json.ts";
import { InFlight } from "../../sdk/in-flight.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { Call, type CallOwner, type Outcome } from "./call.ts";
import type { Answer, Client, Exchange } from "./exchange.ts";
import { modernHeaders } from "./headers.ts";
import { errorAnswer, ownId, type Message } from "./message.ts";
import type { Bearer } from "./oauth/bearer.ts";
import { declaredCapabilities } from "./place.ts";
import { redacted, redactedAnswer } from "./redact.ts";
import { openTransport } from "./transport/open.ts";
import { overLimit, type Failure, type Transport, type TransportContext } from "./transport/transport.ts";
import { within } from "./waiting.ts";
import { CLIENT_INFO, ERROR, META, MODERN_VERSION, type Era } from "./wire.ts";

/** How long a closing channel waits for its last notifications, such as a cancel, to go out. */
const FLUSH_MS = 500;
const WRITTEN_CLIENT_INFO = RawJson.of(CLIENT_INFO);

/** A request or notification from the server. */
export interface Incoming {
  readonly channel: Channel;
  readonly method: string;
  readonly params: RawJson | undefined;
  /** The id of the request whose own HTTP response carried it. */
  readonly via: number | undefined;
}

export interface ChannelContext extends Omit<TransportContext, "events"> {
  readonly bearer: Bearer | undefined;
  readonly secrets: Secrets;
  onNotification(incoming: Incoming): void;
  onRequest(incoming: Incoming, signal: AbortSignal): Promise<Answer>;
  onResult(call: Call, result: RawJson): void;
  onGap(): void;
  onSpent(channel: Channel, failure: Failure): void;
  onClosed(channel: Channel): void;
}

/** JSON-RPC with one child process or one HTTP session, for as long as that lasts. */
export class Channel implements CallOwner {
  era: Era = "legacy";
  /** Why it takes no more requests. */
  spent: Failure | undefined;
  /** When the server was first told the roots. */
  rootsToldAt: number | undefined;
  readonly calls = new InFlight<Call>();
  readonly transport: Transport;
  readonly #server: UpstreamSettings;
  readonly #context: ChannelContext;
  /** The server's own requests that are being answered, by id as written. */
  readonly #asked = new Map<string, AbortController>();
  readonly #posts = new Set<Promise<unknown>>();
  #nextId = 1;
  #draining = false;
  #closed: Promise<void> | undefined;

  constructor(server: UpstreamSettings, context: ChannelContext) {
    this.#server = server;
    this.#context = context;
    const { log, limits } = context;
    const events: TransportContext["events"] = {
      message: (message, via) => {
        try {
          this.#receive(message, via);
        } catch (error) {
          log.logger.error({ err: error }, "failed to pass on a message from the server");
        }
      },
      oversized: (id) => this.calls.get(id)?.fail(overLimit(limits().upstreamAnswer)),
      gap: () => context.onGap(),
      spent: (failure) => {
        if (this.spent) return;
        this.spent = failure;
        context.onSpent(this, failure);
      },
      ended: (failure) => void this.close(failure),
    };
    this.transport = openTransport(server, { events, log, limits }, context.bearer);
  }

  request(exchange: Exchange, client?: Client, timeout = exchange.timeout ?? this.#server.timeout): Promise<Outcome> {
    const cause = exchange.signal?.aborted ? "the request was cancelled" : this.spent?.cause;
    if (cause !== undefined) return Promise.resolve({ kind: "not_sent", cause });
    const { method } = exchange;
    const id = this.#nextId++;
    const modern = method === "server/discover" || (this.era === "modern" && method !== "initialize");
    const params = Object.assign({}, exchange.params, { _meta: this.#meta(exchange, client, id, modern) });
    const text = writeJson({ jsonrpc: "2.0", id, method, params });
    const call = new Call(id, exchange, client, timeout, this);
    call.text = text;
    if (modern && this.transport.streamPerRequest) call.headers = modernHeaders(exchange);
    this.calls.add(call, id);
    call.hold(this.transport.send(call));
    return call.outcome;
  }

  /** Settles once the server has taken the notification, or cannot. */
  notify(method: string, params?: Writable): Promise<unknown> {
    return this.#post({ jsonrpc: "2.0", method, params });
  }

  forget(call: Call, abandoned: boolean): void {
    this.calls.delete(call.id);
    const opening = call.method === "initialize" || call.method === "server/discover";
    // A call with headers is a 2026-07-28 one over HTTP, which closing its stream has cancelled.
    if (abandoned && !opening && !call.headers) void this.notify("notifications/cancelled", { requestId: call.id });
    if (this.#draining) this.drain();
  }

  /** Whether a client's request is in flight. The gateway's own never keep a channel open. */
  get busy(): boolean {
    for (const call of this.calls) if (call.client) return true;
    return false;
  }

  /** Closes once the clients' requests in flight have ended. */
  drain(): void {
    this.#draining = true;
    if (!this.busy) queueMicrotask(() => void this.close(this.spent));
  }

  close(failure: Failure = { cause: "the gateway closed its connection to the server" }): Promise<void> {
    if (this.#closed) return this.#closed;
    this.spent ??= failure;
    this.#draining = false;
    this.#closed = within(FLUSH_MS, Promise.all(this.#posts))
      .then(() => this.transport.close())
      .finally(() => this.#context.onClosed(this));
    for (const call of this.calls) call.fail(failure);
    for (const asked of this.#asked.values()) asked.abort();
    return this.#closed;
  }

  #meta(exchange: Exchange, client: Client | undefined, id: number, modern: boolean): Writable | undefined {
    const progressToken = exchange.onProgress && id;
    if (modern) {
      return Object.assign({}, exchange.meta, {
        progressToken,
        [META.protocolVersion]: MODERN_VERSION,
        [META.clientInfo]: WRITTEN_CLIENT_INFO,
        [META.clientCapabilities]: client ? declaredCapabilities(this.#server, client) : EMPTY_OBJECT,
        [META.logLevel]: exchange.logLevel,
      });
    }
    if (!exchange.meta && !progressToken) return undefined;
    const meta = { ...exchange.meta, progressToken };
    return Object.values(meta).some((value) => value !== undefined) ? meta : undefined;
  }

  #post(message: Writable): Promise<unknown> {
    if (this.#closed) return Promise.resolve();
    const post = new Promise<unknown>((fail) => {
      this.transport.send({ text: writeJson(message), start: () => true, delivered: () => fail(undefined), fail });
    }).finally(() => this.#posts.delete(post));
    this.#posts.add(post);
    return post;
  }

  #receive(message: Message, via: number | undefined): void {
    if (this.#closed) return;
    if (message.kind === "response") return this.#settle(message.id, message.answer, via);
    const params = message.params && redacted(message.params, this.#context.secrets, this.#server.redact);
    const incoming = { channel: this, method: message.method, params, via };
    if (message.kind === "request") return void this.#answer(message.id, incoming);
    if (message.method !== "notifications/cancelled") return this.#context.onNotification(incoming);
    const id = message.params?.get("requestId");
    if (id) this.#asked.get(id.text)?.abort();
    const call = this.calls.get(ownId(id) ?? 0);
    if (call?.method === "subscriptions/listen") call.fail({ cause: "the server ended the subscription" });
  }

  #settle(id: number | undefined, answer: Answer | undefined, via: number | undefined): void {
    // One request's HTTP response cannot answer another request.
    const call = id !== undefined && (via ?? id) === id ? this.calls.get(id) : undefined;
    if (!call?.sent) return;
    if (!answer) return call.fail({ cause: "the server's answer is not valid JSON-RPC" });
    // `redact` leaves definitions alone, so that changing it changes no pin.
    const more = call.client && call.method !== "prompts/list" ? this.#server.redact : undefined;
    const clean = redactedAnswer(answer, this.era, this.#context.secrets, more);
    if (clean.kind === "result") this.#context.onResult(call, clean.result);
    call.answer(clean);
  }

  async #answer(id: RawJson, incoming: Incoming): Promise<void> {
    const asked = new AbortController();
    this.#asked.set(id.text, asked);
    const answer = await this.#context
      .onRequest(incoming, asked.signal)
      .catch(() => errorAnswer(ERROR.internal, "The client gave no answer."));
    this.#asked.delete(id.text);
    if (asked.signal.aborted) return;
    if (this.#context.bearer?.fresh === false) await this.#context.bearer.renew();
    const body = answer.kind === "result" ? { result: answer.result } : { error: answer.error };
    await this.#post({ jsonrpc: "2.0", id, ...body });
  }
}
