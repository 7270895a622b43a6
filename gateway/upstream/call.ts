import type { Client, Exchange, Reply } from "./exchange.ts";
import type { Failure, Outgoing, Release } from "./transport/transport.ts";
import { LONGEST_TIMER_MS } from "./waiting.ts";

/** How long a request that has timed out is still listened for, when its sender asks for that. */
const LATE_ANSWER_MS = 3_600_000;

/** A reply, with what the transport knew about a missing answer. */
export type Outcome = Reply & { readonly status?: number };

export interface CallOwner {
  /** The call is over. `abandoned` means that the server may be at work on it, and should be told to stop. */
  forget(call: Call, abandoned: boolean): void;
}

/** One request in flight. Whether it was `not_sent` or `lost` is decided here alone, by whether `start` said yes. */
export class Call implements Outgoing {
  readonly id: number;
  readonly method: string;
  readonly exchange: Exchange;
  /** Undefined for the gateway's own requests. */
  readonly client: Client | undefined;
  readonly outcome: Promise<Outcome>;
  text = "";
  headers: Readonly<Record<string, string>> | undefined;
  sent = false;
  #resolve: ((outcome: Outcome) => void) | undefined;
  readonly #owner: CallOwner;
  #timer: NodeJS.Timeout | undefined;
  #release: Release | undefined;
  #over = false;

  constructor(id: number, exchange: Exchange, client: Client | undefined, timeout: number, owner: CallOwner) {
    this.id = id;
    this.method = exchange.method;
    this.exchange = exchange;
    this.client = client;
    this.#owner = owner;
    this.outcome = new Promise((resolve) => (this.#resolve = resolve));
    if (timeout <= LONGEST_TIMER_MS) this.#timer = setTimeout(() => this.#timeOut(timeout), timeout);
    exchange.signal?.addEventListener("abort", this);
  }

  /** Whether the sender still waits. A call that is only listened for has had its reply. */
  get awaited(): boolean {
    return this.#resolve !== undefined;
  }

  /** Takes what lets go of the call's place in the transport. */
  hold(release: Release | undefined): void {
    if (this.#over) release?.(false);
    else this.#release = release;
  }

  start(): boolean {
    if (this.#over || this.sent) return false;
    try {
      this.sent = this.exchange.maySend?.() ?? true;
    } catch {
      // A check that cannot be made has not been passed.
    }
    if (!this.sent) this.fail({ cause: "the request was withdrawn just before sending" });
    return this.sent;
  }

  unwritten(): void {
    this.sent = false;
  }

  answer(answer: Extract<Reply, { kind: "result" | "error" }>): void {
    const late = !this.awaited;
    this.#settle(answer);
    this.#end(true, false);
    if (late) this.exchange.onLateAnswer?.(answer);
  }

  fail(failure: Failure): void {
    this.#settle(this.#unanswered(failure));
    this.#end(false, false);
  }

  /** The exchange's signal fired. */
  handleEvent(): void {
    this.#abandon("the request was cancelled");
  }

  #timeOut(timeout: number): void {
    const seconds = Math.round(timeout / 100) / 10;
    const cause = `the server ${this.sent ? "gave no answer" : "did not take the request"} within ${seconds} s`;
    if (!this.sent || !this.exchange.onLateAnswer) return this.#abandon(cause);
    this.#settle({ kind: "lost", cause });
    this.#timer = setTimeout(() => this.#abandon(cause), LATE_ANSWER_MS);
  }

  #abandon(cause: string): void {
    this.#settle(this.#unanswered({ cause }));
    this.#end(false, this.sent);
  }

  #unanswered({ cause, overLimit, status }: Failure): Outcome {
    if (!this.sent) return { kind: "not_sent", cause };
    return { kind: "lost", cause, ...(overLimit && { overLimit }), ...(status !== undefined && { status }) };
  }

  #settle(outcome: Outcome): void {
    this.#resolve?.(outcome);
    this.#resolve = undefined;
  }

  #end(answered: boolean, abandoned: boolean): void {
    if (this.#over) return;
    this.#over = true;
    clearTimeout(this.#timer);
    this.exchange.signal?.removeEventListener("abort", this);
    this.#release?.(answered);
    this.#owner.forget(this, abandoned);
  }
}
