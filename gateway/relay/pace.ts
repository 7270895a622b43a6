/** When a message gets the event loop. It changes nothing of what is done with the message. */
import type { ServerResponse } from "node:http";

/** In bytes or characters. Reading and hashing so much holds up every other call for milliseconds. */
const LARGE = 256 * 1024;
/**
 * After the work on a large message, the next one waits this many times as long. Most of what an answer costs lies
 * outside the step that is timed, in receiving, storing and sending it.
 */
const REST = { request: 3, answer: 10 };
const LONGEST_WAIT = 1000;
/** With no small call for so long, nobody is kept waiting by a large one. */
const QUIET = 1000;
const LOOK_EVERY = 5;

type Closable = Pick<ServerResponse, "closed" | "on" | "off">;

export class Pace {
  /** What ends the wait of a session's large request. */
  readonly #resting = new Map<string, () => void>();
  #turn: Promise<void> | undefined;
  #smallCallAt = -Infinity;
  #restEnds = -Infinity;

  /**
   * Await it before reading a request of this size. The wait ends when its sender hangs up, or posts again in that
   * session: a cancellation must find the call that it names, and a call that was given up must not follow the next.
   */
  request(size: number, response?: Closable, session?: string): Promise<void> {
    if (session !== undefined) this.#resting.get(session)?.();
    return size < LARGE ? this.#inStep() : this.#afterRest(REST.request, response, session);
  }

  /** Await it before recording an answer. */
  answer(size: number, requestSize: number): Promise<void> {
    if (size < LARGE && requestSize < LARGE) this.#smallCallAt = performance.now();
    return size < LARGE ? this.#inStep() : this.#afterRest(REST.answer);
  }

  /**
   * Resolves at the end of this turn of the loop, for all who asked during it. They then go through the code that
   * follows side by side, one `await` at a time, while that code is in the processor's cache.
   */
  #inStep(): Promise<void> {
    return (this.#turn ??= new Promise((resolve) => {
      setImmediate(() => {
        this.#turn = undefined;
        resolve();
      });
    }));
  }

  async #afterRest(rest: number, response?: Closable, session?: string): Promise<void> {
    const asked = performance.now();
    await new Promise<void>((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const go = (): void => {
        clearTimeout(timer);
        response?.off("close", go);
        if (session !== undefined) this.#resting.delete(session);
        this.#restEnds = Infinity;
        resolve();
      };
      const look = (): void => {
        const now = performance.now();
        const waits = now < this.#restEnds && now - this.#smallCallAt < QUIET && now - asked < LONGEST_WAIT;
        if (waits && !response?.closed) timer = setTimeout(look, LOOK_EVERY);
        else go();
      };
      response?.on("close", go);
      if (session !== undefined) this.#resting.set(session, go);
      look();
    });
    const began = performance.now();
    // The caller's work follows at once, so by the end of the turn it is known how long that took.
    setImmediate(() => (this.#restEnds = performance.now() + rest * (performance.now() - began)));
  }
}
