import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline/promises";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";

/** Longer than the delay before a held key starts to repeat. */
const QUIET = 750;
const CTRL_C = "\x03";
const CTRL_D = "\x04";

/** Single keys from a terminal. It reads all the time and keeps nothing, so no key waits for a later question. */
export class Keyboard {
  readonly #keys = new EventEmitter();
  readonly #left = new AbortController();
  readonly #quitKeys: readonly string[];
  #presses = 0;

  /** Fires on Ctrl-C, Ctrl-D, one of `quitKeys`, or the terminal's end. */
  readonly left: AbortSignal = this.#left.signal;

  constructor(quitKeys: readonly string[] = []) {
    this.#quitKeys = [CTRL_C, CTRL_D, ...quitKeys];
    process.stdin.setRawMode(true).setEncoding("utf8").on("data", this.#read).on("end", this.#leave).resume();
  }

  /** Prompts once the keyboard has been still for a moment, and gives the next of `keys`. Undefined if cut short. */
  async choose(keys: readonly string[], prompt: () => void, cut?: AbortSignal): Promise<string | undefined> {
    const signal = cut ? AbortSignal.any([this.left, cut]) : this.left;
    try {
      for (let seen = -1; seen !== this.#presses;) {
        seen = this.#presses;
        await sleep(QUIET, undefined, { signal });
        // Timers run before input is read, so after a stall there may be keys that have not been counted.
        await nextTurn();
      }
      prompt();
      for (;;) {
        const [key] = (await once(this.#keys, "key", { signal })) as [string];
        if (keys.includes(key)) return key;
      }
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    }
  }

  /** A line of text, which starts as `initial` and can be edited. Undefined if the person leaves. */
  async line(prompt: string, initial = ""): Promise<string | undefined> {
    process.stdin.off("data", this.#read);
    const editor = createInterface({ input: process.stdin, output: process.stdout, historySize: 0 });
    // Ctrl-C and Ctrl-D both close it.
    editor.once("close", this.#leave);
    try {
      const answer = editor.question(prompt, { signal: this.left });
      editor.write(initial);
      return (await answer).trim();
    } catch (error) {
      if (this.left.aborted) return undefined;
      throw error;
    } finally {
      editor.off("close", this.#leave).close();
      if (!process.stdin.readableEnded) process.stdin.setRawMode(true).on("data", this.#read).resume();
    }
  }

  close(): void {
    process.stdin.off("data", this.#read).off("end", this.#leave).pause();
    if (!process.stdin.readableEnded) process.stdin.setRawMode(false);
  }

  /** A paste or an arrow key arrives as several characters at once, and so equals no key. */
  readonly #read = (input: string): void => {
    this.#presses++;
    if (this.#quitKeys.includes(input) || input.includes(CTRL_C)) this.#leave();
    else this.#keys.emit("key", input.toLowerCase());
  };

  readonly #leave = (): void => this.#left.abort();
}
