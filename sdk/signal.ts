type Listener = (() => void) | { handleEvent(): void };

/** As much of an AbortSignal as a call needs. */
export interface Signal {
  readonly aborted: boolean;
  addEventListener(type: "abort", listener: Listener): void;
  removeEventListener(type: "abort", listener: Listener): void;
}

/** A signal for one request. Node's own is slow to make, and on Node 20 it stays in memory until a full collection. */
export class Cancellation implements Signal {
  aborted = false;
  #listeners: Set<Listener> | undefined;

  addEventListener(_type: "abort", listener: Listener): void {
    if (!this.aborted) (this.#listeners ??= new Set()).add(listener);
  }

  removeEventListener(_type: "abort", listener: Listener): void {
    this.#listeners?.delete(listener);
  }

  abort(): void {
    if (this.aborted) return;
    this.aborted = true;
    for (const listener of this.#listeners ?? []) {
      if (typeof listener === "function") listener();
      else listener.handleEvent();
    }
    this.#listeners = undefined;
  }
}
