import { EMPTY_OBJECT, writeJson, type RawJson, type Writable } from "../../sdk/json/raw-json.ts";
import { within } from "../../sdk/within.ts";
import { isLarge } from "../../sdk/worker/offload.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { cleanAnswer, cleanLargeAnswer } from "./clean-answer.ts";
import type { Answer, Client, Exchange } from "./exchange.ts";
import { NotificationRate } from "./flood.ts";
import { modernHeaders } from "./headers.ts";
import { errorAnswer, ownId, type Message } from "./message.ts";
import { PendingRequest, type ReplyWithStatus } from "./pending-request.ts";
import { declaredCapabilities } from "./place.ts";
import { redacted } from "./redact.ts";
import { openTransport } from "./transport/open.ts";
import { overLimit, type Failure, type Transport, type TransportContext } from "./transport/transport.ts";
import { CLIENT_INFO, ERROR, LIST_CHANGED, META, MODERN_VERSION, type Era } from "./wire.ts";

/** How long a closing channel waits for its last notifications, such as a cancel, to go out. */
const FLUSH_MS = 500;
/** The server's requests that may be unanswered, or have an answer that it has not taken, at one time. */
const MAX_ASKED = 1000;
const WARN_EVERY_MS = 60_000;
/** Whoever misses one of these is left with something out of date. They are coalesced, or cost next to nothing. */
const NEVER_DROPPED = new Set<string>([
  ...Object.values(LIST_CHANGED),
  "notifications/resources/updated",
  "notifications/subscriptions/acknowledged",
  "notifications/cancelled",
]);

/** A request or notification from the server. */
export interface Incoming {
  readonly channel: Channel;
  readonly method: string;
  readonly params: RawJson | undefined;
  /** The id of the request whose own HTTP response carried it. */
  readonly via: number | undefined;
}

export interface ChannelContext extends Omit<TransportContext, "events"> {
  readonly secrets: Secrets;
  onNotification(incoming: Incoming): void;
  onRequest(incoming: Incoming, signal: AbortSignal): Promise<Answer>;
  onResult(request: PendingRequest, result: RawJson): void;
  onGap(): void;
  onUnusable(channel: Channel, failure: Failure): void;
  onClosed(channel: Channel): void;
}

/** JSON-RPC with one child process or one HTTP session, for as long as that lasts. */
export class Channel {
  era: Era = "legacy";
  /** Why it takes no more requests. */
  unusable: Failure | undefined;
  /** When the server was first told the roots. */
  rootsToldAt: number | undefined;
  readonly requests = new Map<number, PendingRequest>();
  readonly transport: Transport;
  readonly #server: UpstreamSettings;
  readonly #context: ChannelContext;
  /** The server's own requests that are being answered, by id as written. */
  readonly #asked = new Map<string, AbortController>();
  readonly #posts = new Set<Promise<unknown>>();
  /** Apart, so that a flood of log messages does not cost a client its progress. */
  readonly #rates = { progress: new NotificationRate(), log: new NotificationRate(), other: new NotificationRate() };
  #nextId = 1;
  #answering = 0;
  #quietUntil = 0;
  #draining = false;
  #closed: Promise<void> | undefined;

  constructor(server: UpstreamSettings, context: ChannelContext) {
    this.#server = server;
    this.#context = context;
    const { log, limits, bearer, arrivals } = context;
    const events: TransportContext["events"] = {
      message: (message, via) => {
        try {
          this.#receive(message, via);
        } catch (error) {
          log.logger.error({ err: error }, "failed to pass on a message from the server");
        }
      },
      oversized: (id) => this.requests.get(id)?.fail(overLimit(limits().upstreamAnswer)),
      waited: (milliseconds, via) => {
        for (const id of via === undefined ? this.requests.keys() : [via]) this.requests.get(id)?.credit(milliseconds);
      },
      gap: () => context.onGap(),
      unusable: (failure) => {
        if (this.unusable) return;
        this.unusable = failure;
        context.onUnusable(this, failure);
      },
      ended: (failure) => void this.close(failure),
    };
    this.transport = openTransport(server, { events, log, limits, bearer, arrivals });
  }

  request(
    exchange: Exchange,
    client?: Client,
    timeout = exchange.timeout ?? this.#server.timeout,
  ): Promise<ReplyWithStatus> {
    const cause = exchange.signal?.aborted ? "the request was cancelled" : this.unusable?.cause;
    if (cause !== undefined) return Promise.resolve({ kind: "not_sent", cause });
    const { method } = exchange;
    const id = this.#nextId++;
    const modern = method === "server/discover" || (this.era === "modern" && method !== "initialize");
    const params = { ...exchange.params, _meta: this.#meta(exchange, client, id, modern) };
    const text = writeJson({ jsonrpc: "2.0", id, method, params });
    const request = new PendingRequest(id, exchange, client, timeout, this);
    request.text = text;
    if (modern && this.transport.streamPerRequest) request.headers = modernHeaders(exchange);
    this.requests.set(id, request);
    request.hold(this.transport.send(request));
    return request.reply;
  }

  /** Settles once the server has taken the notification, or cannot. */
  notify(method: string, params?: Writable): Promise<unknown> {
    return this.#post({ jsonrpc: "2.0", method, params });
  }

  /** The request is over. `abandoned` means that the server may be at work on it, and should be told to stop. */
  forget(request: PendingRequest, abandoned: boolean): void {
    this.requests.delete(request.id);
    const opening = request.method === "initialize" || request.method === "server/discover";
    // Only a 2026-07-28 request over HTTP has headers, and closing its stream has cancelled it already.
    if (abandoned && !opening && !request.headers)
      void this.notify("notifications/cancelled", { requestId: request.id });
    if (this.#draining) this.drain();
  }

  /** Whether a client's request is in flight. The gateway's own never keep a channel open. */
  get busy(): boolean {
    return [...this.requests.values()].some((request) => request.client);
  }

  /** Closes once the clients' requests in flight have ended. */
  drain(): void {
    this.#draining = true;
    if (!this.busy) queueMicrotask(() => void this.close(this.unusable));
  }

  close(failure: Failure = { cause: "the gateway closed its connection to the server" }): Promise<void> {
    if (this.#closed) return this.#closed;
    this.unusable ??= failure;
    this.#draining = false;
    this.#closed = within(FLUSH_MS, Promise.all(this.#posts))
      .then(() => this.transport.close())
      .finally(() => this.#context.onClosed(this));
    for (const request of this.requests.values()) request.fail(failure);
    for (const asked of this.#asked.values()) asked.abort();
    return this.#closed;
  }

  #meta(exchange: Exchange, client: Client | undefined, id: number, modern: boolean): Writable | undefined {
    const progressToken = exchange.onProgress && id;
    if (modern) {
      return {
        ...exchange.meta,
        progressToken,
        [META.protocolVersion]: MODERN_VERSION,
        [META.clientInfo]: CLIENT_INFO,
        [META.clientCapabilities]: client ? declaredCapabilities(this.#server, client) : EMPTY_OBJECT,
        [META.logLevel]: exchange.logLevel,
      };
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
    if (message.kind === "response") return this.#settle(message, via);
    if (!this.#admits(message)) return this.#warnOfFlood(message.kind);
    const params = message.params && redacted(message.params, this.#context.secrets, this.#server.redact);
    const incoming = { channel: this, method: message.method, params, via };
    if (message.kind === "request") {
      this.#answering++;
      return void this.#answer(message.id, incoming).finally(() => this.#answering--);
    }
    if (message.method !== "notifications/cancelled") return this.#context.onNotification(incoming);
    const id = message.params?.get("requestId");
    if (id) this.#asked.get(id.text)?.abort();
    const request = this.requests.get(ownId(id) ?? 0);
    if (request?.method === "subscriptions/listen") request.fail({ cause: "the server ended the subscription" });
  }

  #admits({ kind, method, params }: Exclude<Message, { kind: "response" }>): boolean {
    if (kind === "request") return this.#answering < MAX_ASKED;
    const { progress, log, other } = this.#rates;
    const rate = method === "notifications/progress" ? progress : method === "notifications/message" ? log : other;
    return NEVER_DROPPED.has(method) || rate.admits(params?.text.length ?? 0);
  }

  #warnOfFlood(kind: "request" | "notification"): void {
    if (performance.now() < this.#quietUntil) return;
    this.#quietUntil = performance.now() + WARN_EVERY_MS;
    this.#context.log.write("warn", `the server sends more ${kind}s than the gateway passes on; dropping some`);
  }

  #settle({ id, answer, failure }: Extract<Message, { kind: "response" }>, via: number | undefined): void {
    // One request's HTTP response cannot answer another request.
    const request = id !== undefined && (via ?? id) === id ? this.requests.get(id) : undefined;
    if (!request?.sent) return;
    if (!answer) return request.fail(failure ?? { cause: "the server's answer is not valid JSON-RPC" });
    const { secrets, arrivals } = this.#context;
    const answered = { method: request.method, era: this.era, more: request.client && this.#server.redact };
    const noted = (clean: Answer): Answer => {
      if (clean.kind === "result") this.#context.onResult(request, clean.result);
      return clean;
    };
    const { text } = answer.kind === "result" ? answer.result : answer.error;
    if (!isLarge(text)) return request.answer(noted(cleanAnswer(answer, answered, secrets)));
    request.answerSoon(arrivals.hold(text.length, cleanLargeAnswer(answer, answered, secrets).then(noted)));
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
