/** What becomes of each message from the client. It passes as the text that the client wrote. */
import type { RawJson } from "../../../sdk/binding/raw-json.ts";
import { OWN_ERROR, responseText, resultOf, RpcError, type Incoming, type RpcRequest } from "../../mcp/rpc.ts";
import { META } from "../../upstream/wire.ts";
import type { Courier, Delivery } from "./courier.ts";
import { LegacySession } from "./legacy-session.ts";
import { keepListening } from "./listen.ts";
import { ModernHeaders } from "./modern-headers.ts";

/** A cut request is sent again only if it changes nothing by being served twice. */
const HARMLESS =
  /^(initialize|ping|server\/discover|tools\/list|tasks\/(get|result|list)|(resources|prompts|completion|logging)\/.*)$/;
const MAX_CUTS = 3;

export class Bridge {
  readonly #courier: Courier;
  readonly #write: (json: string) => void;
  readonly #session: LegacySession;
  readonly #modern: ModernHeaders;
  readonly #open = new Map<AbortController, string>();
  /** What follows `initialize` or a notification must not overtake it on another connection. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(courier: Courier, write: (json: string) => void) {
    this.#courier = courier;
    this.#write = write;
    this.#session = new LegacySession(courier, this.#pass);
    this.#modern = new ModernHeaders(courier);
  }

  /** Gives the response, if one is due. */
  async take(message: Incoming, text: string): Promise<string | undefined> {
    if (message.kind === "request") return this.#request(message, text);
    if (message.kind === "response") await this.#session.tell(text);
    else if (message.method === "notifications/cancelled") this.#cancel(message.params.get("requestId"));
    else this.#turn = this.#turn.then(() => this.#session.tell(text));
    return undefined;
  }

  async close(): Promise<void> {
    for (const controller of this.#open.keys()) controller.abort();
    await this.#session.close();
  }

  readonly #pass = (message: RawJson): void => {
    this.#modern.hear(message);
    this.#write(message.text);
  };

  /** Hanging up is how the new era cancels, and the gateway takes it the same way in the old. */
  #cancel(id: RawJson | undefined): void {
    const meant = [...this.#open].filter(([, open]) => id && open === keyOf(id));
    if (meant.length !== 1) return;
    for (const [controller] of meant) {
      this.#open.delete(controller);
      controller.abort();
    }
  }

  async #request(request: RpcRequest, text: string): Promise<string | undefined> {
    const controller = new AbortController();
    this.#open.set(controller, keyOf(request.id));
    const delivering = this.#turn.then(() => this.#deliver(request, text, controller.signal));
    if (request.method === "initialize") this.#turn = delivering;
    const delivery = await delivering;
    this.#open.delete(controller);
    if (controller.signal.aborted) return undefined;
    if (delivery.kind === "answered") return delivery.response.text;
    if (delivery.kind === "refused") return responseText(request.id, { kind: "error", error: delivery.error });
    return failureText(request, delivery);
  }

  async #deliver(request: RpcRequest, body: string, signal: AbortSignal): Promise<Delivery> {
    const parcel = { method: "POST", body, signal, onMessage: this.#pass } as const;
    for (let cuts = 1; ; cuts++) {
      let delivery: Delivery;
      if (isModern(request)) {
        const absent = await this.#modern.prepare(request, signal);
        if (absent) return absent;
        const headers = this.#modern.headersFor(request);
        delivery =
          request.method === "subscriptions/listen"
            ? await keepListening(this.#courier, request, { ...parcel, headers })
            : await this.#courier.deliver({ ...parcel, headers }, true);
        if (delivery.kind === "answered") this.#modern.learn(request, delivery.response);
      } else {
        delivery = await this.#session.request(request, parcel);
      }
      const again = delivery.kind === "unanswered" && HARMLESS.test(request.method) && cuts < MAX_CUTS;
      if (!again || signal.aborted) return delivery;
    }
  }
}

function isModern({ method, params }: RpcRequest): boolean {
  return method !== "initialize" && params.get("_meta")?.get(META.protocolVersion)?.asString() !== undefined;
}

function keyOf(id: RawJson): string {
  return JSON.stringify(id.asString()) ?? id.text;
}

/** A tool call is answered as the gateway would, so that a model and a program both read the status as usual. */
function failureText(request: RpcRequest, { kind, cause }: Extract<Delivery, { cause: string }>): string {
  const { id, method, params } = request;
  if (method !== "tools/call") {
    return responseText(id, new RpcError(OWN_ERROR.unavailable, `No answer came: ${cause}.`).answer);
  }
  const status = kind === "not_taken" ? "NOT_DISPATCHED" : "OUTCOME_UNKNOWN";
  const text =
    kind === "not_taken"
      ? `ONCEOVER ${status}\nThe tool did not run: ${cause}. It is safe to try again.`
      : `ONCEOVER ${status}\nThe tool may or may not have run: ${cause}. The call was not sent again. ` +
        "Do not retry, and do not try to get the same effect another way. Tell the user: a person has to check.";
  const decision = {
    status,
    reason_codes: [],
    approval_id: null,
    execution_id: null,
    replayed: false,
    certificates: [],
  };
  const _meta = { "onceover/decision": decision };
  // A client that asked for a task cannot read a tool result.
  if (params.get("task")?.isObject) return responseText(id, new RpcError(OWN_ERROR.unavailable, text, _meta).answer);
  const resultType = isModern(request) ? "complete" : undefined;
  return responseText(id, resultOf({ resultType, content: [{ type: "text", text }], isError: true, _meta }));
}
