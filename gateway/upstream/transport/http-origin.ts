import type { EventSourceMessage } from "eventsource-parser";
import type { Dispatcher } from "undici";
import { codeOf } from "../../../sdk/errors.ts";
import { poolFor } from "../../../sdk/network/dispatcher.ts";
import type { HttpServer, Limits } from "../../config/settings.ts";
import { Arrival, SMALL, type Arrivals } from "../arrivals.ts";
import type { Client } from "../exchange.ts";
import { ReadingShare, type Pausable } from "../flood.ts";
import type { Bearer } from "../oauth/bearer.ts";
import { MOST_REDIRECTS, redirectOf } from "../redirect.ts";
import { codingsIn, Decoder } from "./content-coding.ts";
import { CookieJar } from "./cookies.ts";
import { EventReader } from "./event-reader.ts";
import { overLimit, type Failure } from "./transport.ts";

export type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

export interface HttpRequest {
  readonly method: "GET" | "POST" | "DELETE";
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  /** Whose request it is. Undefined for the gateway's own. */
  readonly client?: Client | undefined;
  /** It opens the connection and does no work, so it may follow a redirect. `path` then moves with it. */
  readonly isOpening?: boolean;
  /** The response has been left unread for so long, to make way for others. */
  onWait?(milliseconds: number): void;
  /** Asked in the same tick as the write. After false, nothing else is called. */
  start?(): boolean;
  onHeaders?(status: number, headers: ResponseHeaders, isStream: boolean): void;
  onEvent?(event: EventSourceMessage): void;
  /** Called once, unless the request was aborted. */
  onEnd(ending: HttpEnding): void;
}

export interface HttpEnding {
  /** 0 if no response came. */
  readonly status: number;
  readonly headers: ResponseHeaders;
  /** The whole body, unless it was a stream of events. A large one is not decoded yet. */
  readonly body: string | Buffer[];
  readonly events: EventReader | undefined;
  /** Why the response is missing or incomplete. */
  readonly failure: Failure | undefined;
}

interface Limited {
  readonly arrivals?: Arrivals;
  limits(): Pick<Limits, "upstreamAnswer">;
}

/** Kept-alive sockets to one server. Nothing here retries or pipelines, and only an opening request follows a redirect. */
export class HttpOrigin {
  readonly url: URL;
  readonly #pool: Dispatcher;
  /** A server that compresses a stream of events tends to hold them back. */
  readonly #headers: Record<string, string> = { "user-agent": "onceover", "accept-encoding": "identity" };
  readonly #cookies: CookieJar;
  readonly #context: Limited;
  readonly #bearer: Bearer | undefined;
  #path: string;

  constructor(server: Pick<HttpServer, "url" | "headers">, context: Limited, bearer: Bearer | undefined) {
    this.url = new URL(server.url);
    this.#path = this.url.pathname + this.url.search;
    this.#context = context;
    this.#bearer = bearer;
    this.#pool = poolFor(this.url, { pipelining: 1, allowH2: false, headersTimeout: 0, bodyTimeout: 0 });
    if (this.url.username !== "") {
      const login = `${decodeURIComponent(this.url.username)}:${decodeURIComponent(this.url.password)}`;
      this.#headers.authorization = `Basic ${Buffer.from(login).toString("base64")}`;
    }
    for (const [name, value] of Object.entries(server.headers)) this.#headers[name.toLowerCase()] = value;
    this.#cookies = new CookieJar(this.#headers.cookie);
  }

  get path(): string {
    return this.#path;
  }

  request(request: HttpRequest): HttpResponse {
    return this.#send(request.isOpening ? this.#following(request, MOST_REDIRECTS) : request);
  }

  #send(request: HttpRequest): HttpResponse {
    const { method, path, body = null } = request;
    const headers = { ...this.#headers, ...request.headers };
    const token = this.#bearer?.token;
    if (token) headers.authorization = `Bearer ${token}`;
    const { header, keep } = this.#cookies.forRequest(request.client);
    if (header !== undefined) headers.cookie = header;
    const response = new HttpResponse(request, this.#context, this.#bearer, keep);
    this.#pool.dispatch({ method, path, headers, body, idempotent: false, blocking: true }, response);
    return response;
  }

  /** A redirected request can no longer be aborted, and ends with the pool. */
  #following(request: HttpRequest, left: number): HttpRequest {
    const onEnd = (ending: HttpEnding): void => {
      const target = redirectOf(new URL(this.url.origin + request.path), ending.status, ending.headers.location);
      if (!target || left === 0) return request.onEnd(ending);
      this.#path = target.pathname + target.search;
      this.#send(this.#following({ ...request, path: this.#path, start: () => true }, left - 1));
    };
    return { ...request, onEnd };
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}

const ABORTED = new Error("aborted");

export class HttpResponse implements Dispatcher.DispatchHandler {
  over = false;
  readonly #request: HttpRequest;
  readonly #limit: number;
  readonly #arrivals: Arrivals | undefined;
  readonly #bearer: Bearer | undefined;
  readonly #token: string | undefined;
  readonly #chunks: Buffer[] = [];
  readonly #keepCookies: (lines: string | string[]) => void;
  /** As sent, and as decoded. */
  #received = 0;
  #size = 0;
  #decoder: Decoder | undefined;
  #declaredSize: number | undefined;
  #arrival: Arrival | undefined;
  #status = 0;
  #headers: ResponseHeaders = {};
  #events: EventReader | undefined;
  #share: ReadingShare | undefined;
  #controller: Dispatcher.DispatchController | undefined;

  constructor(
    request: HttpRequest,
    context: Limited,
    bearer: Bearer | undefined,
    keepCookies: (lines: string | string[]) => void,
  ) {
    this.#request = request;
    this.#keepCookies = keepCookies;
    this.#limit = context.limits().upstreamAnswer;
    this.#arrivals = context.arrivals;
    this.#bearer = bearer;
    this.#token = bearer?.token;
  }

  abort(): void {
    if (this.over) return;
    this.over = true;
    this.#arrival?.close();
    this.#decoder?.close();
    this.#chunks.length = 0;
    // Not from within one of undici's own callbacks, where its parser is still at work on the socket.
    queueMicrotask(() => this.#controller?.abort(ABORTED));
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    // After some socket errors undici starts a written request afresh. That would be a second send.
    if (this.#controller) this.#end({ cause: "the connection to the server was cut" });
    this.#controller = controller;
    this.over ||= this.#request.start?.() === false;
    if (this.over) controller.abort(ABORTED);
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: ResponseHeaders): void {
    if (status < 200 || this.over) return;
    this.#status = status;
    this.#headers = headers;
    this.#declaredSize = Number(headers["content-length"]);
    if (headers["set-cookie"]) this.#keepCookies(headers["set-cookie"]);
    const codings = codingsIn(headers["content-encoding"]);
    if (codings.length > 0) this.#decoder = this.#decoderFor(controller, codings);
    const { client } = this.#request;
    this.#arrival =
      this.#arrivals &&
      new Arrival(this.#arrivals, {
        stream: this.#decoder ?? controller,
        agent: client && `${client.tenant} ${client.agent}`,
        waited: (milliseconds) => this.#request.onWait?.(milliseconds),
        stalled: (failure) => this.#cutOff(failure),
      });
    if (status === 401) this.#bearer?.reject(this.#token);
    if (status === 401 || status === 403) this.#bearer?.onChallenge?.(String(headers["www-authenticate"]));
    if (/^text\/event-stream/i.test(String(headers["content-type"]))) {
      this.#events = new EventReader(this.#limit, (event) => {
        if (!this.over) this.#request.onEvent?.(event);
      });
    }
    this.#request.onHeaders?.(status, headers, status === 200 && this.#events !== undefined);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.over) return;
    // Paused at its last byte, a response would be lost if the server then closed the idle connection.
    const isLast = (this.#received += chunk.length) === this.#declaredSize;
    if (this.#decoder) this.#decoder.write(chunk, isLast);
    else this.#read(controller, chunk, isLast);
  }

  onResponseEnd(): void {
    this.#finish(undefined);
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    const code = codeOf(error) ?? "unknown error";
    if (this.#controller) this.#finish({ cause: `the connection to the server was cut (${code})` });
    else if (code === "UND_ERR_INVALID_ARG") this.#end({ cause: "a header of the request is not valid in HTTP" });
    else this.#end({ cause: `the server could not be reached (${code})`, unreachable: true });
  }

  #read(stream: Pausable, chunk: Buffer, isLast: boolean): void {
    if (this.over) return;
    const events = this.#events;
    if (!events) this.#chunks.push(chunk);
    const fits = events
      ? (this.#share ??= new ReadingShare(this.#arrival ?? stream)).read(() => events.feed(chunk))
      : (this.#size += chunk.length) <= this.#limit;
    if (!fits) return this.#cutOff(overLimit(this.#limit));
    if (!isLast) this.#arrival?.has(events?.unfinished ?? this.#size);
  }

  #decoderFor(controller: Pausable, codings: readonly string[]): Decoder {
    const decoder: Decoder = new Decoder(codings, controller, {
      data: (chunk) => this.#read(decoder, chunk, false),
      end: (failure) => (failure ? this.#cutOff(failure) : this.#end(undefined)),
    });
    return decoder;
  }

  #finish(failure: Failure | undefined): void {
    if (this.#decoder && !this.over) this.#decoder.end(failure);
    else this.#end(failure);
  }

  #cutOff(failure: Failure): void {
    this.#end(failure);
    queueMicrotask(() => this.#controller?.abort(ABORTED));
  }

  #end(failure: Failure | undefined): void {
    if (this.over) return;
    this.over = true;
    this.#arrival?.close();
    this.#decoder?.close();
    const chunks = this.#chunks.splice(0);
    const body = failure ? "" : this.#size > SMALL ? chunks : Buffer.concat(chunks).toString();
    this.#request.onEnd({ status: this.#status, headers: this.#headers, body, events: this.#events, failure });
  }
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

/** Why a response held no answer. */
export function failureOf({ status, failure }: HttpEnding): Failure {
  if (failure) return failure;
  if (isSuccess(status)) return { cause: `the server's HTTP ${status} response ended without an answer`, status };
  const hint = status < 400 ? ", a redirect that is not followed: set `url` to its target" : "";
  const advice = status === 401 ? ": it wants other credentials" : hint;
  return { cause: `the server answered HTTP ${status}${advice}`, status };
}
