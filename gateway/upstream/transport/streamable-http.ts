import { LONGEST_TIMER_MS, within } from "../../../sdk/within.ts";
import { MessageQueue } from "../message-queue.ts";
import type { Message } from "../message.ts";
import { reconnectPause, STEADY_MS } from "../reconnect.ts";
import { redirectOf } from "../redirect.ts";
import { ERROR } from "../wire.ts";
import { failureOf, isSuccess, type HttpEnding, type HttpOrigin, type HttpResponse } from "./http-origin.ts";
import { refusalOf } from "./refusal.ts";
import type { Outgoing, Release, Transport, TransportContext } from "./transport.ts";

const POST_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };
const RESUME_MS = 250;
const SHORTEST_RESUME_MS = 20;
/** A stream should end with its answer. Waiting a little for that keeps the socket for the next request. */
const LINGER_MS = 1000;
const DELETE_SESSION_MS = 1000;
/** With HTTP 400, these are how servers say that they know no such session or version. */
const FORGOTTEN_CODES = new Set<number | undefined>([-32000, -32001, ERROR.invalidRequest, ERROR.unsupportedVersion]);

/** The reading of one request's answer, which may take more than one HTTP response. */
interface Reading {
  readonly outgoing: Outgoing;
  readonly incoming: MessageQueue;
  response?: HttpResponse;
  timer?: NodeJS.Timeout;
  lastEventId?: string | undefined;
  retryMs?: number | undefined;
  released?: boolean;
}

export class StreamableHttpTransport implements Transport {
  readonly streamPerRequest = true;
  readonly #origin: HttpOrigin;
  readonly #context: TransportContext;
  /** A legacy session's id and version. */
  readonly #session: { "mcp-session-id"?: string; "mcp-protocol-version"?: string } = {};
  /** What the server says outside any request. */
  readonly #unasked: MessageQueue;
  #relisten: NodeJS.Timeout | undefined;
  #listening = false;
  #closed = false;

  constructor(origin: HttpOrigin, context: TransportContext) {
    this.#origin = origin;
    this.#context = context;
    this.#unasked = new MessageQueue(context);
  }

  agree(version: string): void {
    this.#session["mcp-protocol-version"] = version;
  }

  send(outgoing: Outgoing): Release {
    const reading: Reading = { outgoing, incoming: new MessageQueue(this.#context, outgoing.id) };
    reading.response = this.#origin.request({
      method: "POST",
      path: this.#origin.path,
      headers: { ...POST_HEADERS, ...this.#session, ...outgoing.headers },
      body: outgoing.text,
      start: () => outgoing.start(),
      onHeaders: (status, headers) => {
        if (!isSuccess(status)) return;
        const session = headers["mcp-session-id"];
        if (outgoing.method === "initialize" && typeof session === "string") this.#session["mcp-session-id"] = session;
        outgoing.delivered?.();
      },
      client: outgoing.client,
      isOpening: isOpening(outgoing),
      onWait: (milliseconds) => this.#context.events.waited(milliseconds, outgoing.id),
      onEvent: ({ event, data }) => this.#readEvent(reading.incoming, event, data, outgoing.id),
      onEnd: (ending) => this.#finish(reading, ending),
    });
    return (answered) => {
      reading.released = true;
      clearTimeout(reading.timer);
      const { response } = reading;
      if (!answered) response?.abort();
      else if (response?.over === false) reading.timer = setTimeout(() => response.abort(), LINGER_MS).unref();
    };
  }

  listen(): Promise<void> {
    if (this.#listening) return Promise.resolve();
    this.#listening = true;
    return new Promise((resolve) => this.#listen(resolve, 0, undefined));
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#relisten);
    if (this.#session["mcp-session-id"] !== undefined) {
      const request = { method: "DELETE", path: this.#origin.path, headers: this.#session } as const;
      await within(DELETE_SESSION_MS, new Promise((onEnd) => this.#origin.request({ ...request, onEnd })));
    }
    await this.#origin.close();
  }

  #readEvent(incoming: MessageQueue, event: string | undefined, data: string, via: number | undefined): void {
    if (event !== undefined && event !== "message") return;
    incoming.read(data, (messages) => {
      if (messages.length === 0) this.#context.log.write("debug", "an event that is not JSON-RPC", data);
      for (const message of messages) this.#context.events.message(message, via);
    });
  }

  #finish(reading: Reading, ending: HttpEnding): void {
    reading.incoming.read(ending.body, (messages) => this.#conclude(reading, ending, messages));
  }

  #conclude(reading: Reading, ending: HttpEnding, messages: readonly Message[]): void {
    const { outgoing } = reading;
    const { events, log } = this.#context;
    clearTimeout(reading.timer);
    const probing = isOpening(outgoing);
    if (ending.failure?.unreachable) events.unusable(ending.failure);
    else if (!probing && this.#isForgotten(outgoing, ending.status, messages))
      events.unusable(forgotten(ending.status));
    // Only a new connection follows it, and until then every call would be lost.
    else if (
      !probing &&
      ending.headers.location &&
      redirectOf(new URL(this.#origin.url.origin + this.#origin.path), ending.status, ending.headers.location)
    )
      events.unusable({ cause: `the server has moved its endpoint (HTTP ${ending.status})` });
    for (const message of messages) events.message(message, outgoing.id);
    if (reading.released || (outgoing.id === undefined && isSuccess(ending.status))) return;
    // An error page may well repeat the request, and only that for a list holds nothing of an agent's.
    const page = outgoing.method?.endsWith("/list") && typeof ending.body === "string" ? ending.body : "";
    if (ending.body !== "" && !probing) log.write("warn", `HTTP ${ending.status} without an answer`, page);
    // Once a stream has been resumed the server has had the request, and a status is only about fetching the rest.
    const inSession = this.#session["mcp-session-id"] !== undefined;
    const refusal = reading.lastEventId === undefined ? refusalOf(ending, inSession) : undefined;
    if (!this.#resume(reading, ending)) outgoing.fail({ ...failureOf(ending), refusal });
  }

  /** Whether the session is gone, or the server no longer speaks the revision that was agreed. */
  #isForgotten({ id }: Outgoing, status: number, [message]: readonly Message[]): boolean {
    if (status === 404 && this.#session["mcp-session-id"] !== undefined) return true;
    if (id === undefined || (status !== 400 && status !== 404)) return false;
    if (message?.kind !== "response" || message.id !== id) return true;
    return message.answer?.kind === "error" && FORGOTTEN_CODES.has(message.answer.error.get("code")?.asNumber());
  }

  /** Asks a legacy server for the rest of a stream. The request itself is not sent again. */
  #resume(reading: Reading, { status, events, failure }: HttpEnding): boolean {
    if (!events || status !== 200 || failure?.overLimit || this.#closed || reading.outgoing.headers) return false;
    const lastEventId = (reading.lastEventId = events.lastEventId ?? reading.lastEventId);
    if (lastEventId === undefined) return false;
    reading.retryMs = events.retryMs ?? reading.retryMs;
    const pause = Math.min(Math.max(reading.retryMs ?? RESUME_MS, SHORTEST_RESUME_MS), LONGEST_TIMER_MS);
    const read = async (): Promise<void> => {
      await this.#context.bearer?.renew();
      if (reading.released) return;
      reading.response = this.#origin.request({
        method: "GET",
        path: this.#origin.path,
        headers: this.#streamHeaders(lastEventId),
        client: reading.outgoing.client,
        onWait: (milliseconds) => this.#context.events.waited(milliseconds, reading.outgoing.id),
        onEvent: ({ event, data }) => this.#readEvent(reading.incoming, event, data, reading.outgoing.id),
        onEnd: (ending) => this.#finish(reading, ending),
      });
    };
    reading.timer = setTimeout(() => void read(), pause);
    return true;
  }

  #listen(onTried: () => void, failures: number, lastEventId: string | undefined): void {
    if (this.#closed) return onTried();
    const { events } = this.#context;
    const startedAt = performance.now();
    this.#origin.request({
      method: "GET",
      path: this.#origin.path,
      headers: this.#streamHeaders(lastEventId),
      onHeaders: (_status, _headers, isStream) => {
        if (!isStream) return;
        onTried();
        if (failures > 0) events.gap();
      },
      onEvent: ({ event, data }) => this.#readEvent(this.#unasked, event, data, undefined),
      onEnd: ({ status, failure, events: stream }) => {
        onTried();
        if (this.#closed) return;
        if (failure?.unreachable) return events.unusable(failure);
        // At the first try, these only mean that the server has no such stream.
        const unknown = status === 400 || status === 404;
        if (unknown && failures > 0) return events.unusable(forgotten(status));
        this.#listening = !unknown && status !== 405 && !(isSuccess(status) && !stream);
        if (!this.#listening) return;
        const run = performance.now() - startedAt > STEADY_MS ? 1 : failures + 1;
        // Resuming after an oversized event would only fetch it again.
        const resumeAt = failure?.overLimit ? undefined : (stream?.lastEventId ?? lastEventId);
        const again = async (): Promise<void> => {
          await this.#context.bearer?.renew();
          this.#listen(onTried, run, resumeAt);
        };
        this.#relisten = setTimeout(() => void again(), reconnectPause(run));
      },
    });
  }

  #streamHeaders(lastEventId: string | undefined): Record<string, string> {
    const headers = { accept: "text/event-stream", ...this.#session };
    return lastEventId === undefined ? headers : { ...headers, "last-event-id": lastEventId };
  }
}

function isOpening({ method }: Outgoing): boolean {
  return method === "server/discover" || method === "initialize";
}

function forgotten(status: number): { cause: string } {
  return { cause: `the server no longer knows this session (HTTP ${status})` };
}
