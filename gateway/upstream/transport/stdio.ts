import { singleLine } from "../../../sdk/binding/raw-json.ts";
import type { StdioServer } from "../../config/settings.ts";
import { readMessages } from "../message.ts";
import { within } from "../waiting.ts";
import { Child } from "./child.ts";
import { Envelope } from "./envelope.ts";
import { LineReader, type Overflow } from "./line-reader.ts";
import type { Outgoing, Transport, TransportContext } from "./transport.ts";

const STDERR_LINE = 64 * 1024;
/** How long the pipes are read after the exit. Only a process that left the group can keep them open. */
const LAST_WORDS_MS = 1000;

export class StdioTransport implements Transport {
  readonly streamPerRequest = false;
  readonly #context: TransportContext;
  readonly #child: Child;
  /** Messages wait here and not in the stream's buffer, so that `start` is asked when each is really written. */
  readonly #queue = new Set<Outgoing>();

  constructor(server: StdioServer, context: TransportContext) {
    this.#context = context;
    this.#child = new Child(server, context.log);
    const { stdin, stdout, stderr } = this.#child.process;
    const messages = new LineReader(
      () => context.limits().upstreamAnswer,
      (line) => this.#read(line),
      () => this.#skipMessage(),
    );
    const complaints = new LineReader(
      () => STDERR_LINE,
      (line) => context.log.write("info", "stderr", line),
      () => ({ feed: () => {}, end: () => context.log.write("info", "stderr: a line too long to log") }),
    );
    const drained = [
      { stream: stdout, reader: messages },
      { stream: stderr, reader: complaints },
    ].map(({ stream, reader }) => {
      stream.on("data", (chunk: Buffer) => reader.feed(chunk));
      stream.on("end", () => reader.end());
      stream.on("error", () => void this.close());
      return new Promise((resolve) => stream.on("close", resolve));
    });
    stdout.on("end", () => void this.close());
    stdin.on("error", () => void this.close());
    void this.#reportExit(Promise.all(drained));
  }

  send(outgoing: Outgoing): (() => void) | undefined {
    this.#queue.add(outgoing);
    this.#write();
    return this.#queue.has(outgoing) ? () => this.#queue.delete(outgoing) : undefined;
  }

  close(): Promise<void> {
    return this.#child.stop();
  }

  readonly #write = (): void => {
    const { stdin, pid } = this.#child.process;
    // A process that never started fails its queue by way of `ended`, which knows why.
    if (pid === undefined) return;
    for (const outgoing of this.#queue) {
      if (stdin.writable && stdin.writableLength > 0) return;
      this.#queue.delete(outgoing);
      if (stdin.writable) {
        if (!outgoing.start()) continue;
        stdin.write(`${singleLine(outgoing.text)}\n`, this.#write);
      }
      // An error that is known at once comes from the first system call, which took nothing.
      if (stdin.writable) outgoing.delivered?.();
      else void this.#refuse(outgoing);
    }
  };

  async #refuse(outgoing: Outgoing): Promise<void> {
    outgoing.unwritten?.();
    const cause = (await within(LAST_WORDS_MS, this.#child.exited)) ?? "the server's process does not read its input";
    this.#context.events.spent({ cause });
    outgoing.fail({ cause });
  }

  #read(line: string): void {
    const messages = readMessages(line);
    if (messages.length === 0) this.#context.log.write("info", "stdout: a line that is not JSON-RPC", line);
    for (const message of messages) this.#context.events.message(message);
  }

  #skipMessage(): Overflow {
    const envelope = new Envelope();
    this.#context.log.write("warn", "stdout: skipped a line larger than limits.upstreamAnswer");
    return {
      feed: (bytes) => envelope.feed(bytes),
      end: () => {
        const id = envelope.answers();
        if (id !== undefined) this.#context.events.oversized(id);
      },
    };
  }

  async #reportExit(drained: Promise<unknown>): Promise<void> {
    const failure = { cause: await this.#child.exited };
    this.#context.events.spent(failure);
    await within(LAST_WORDS_MS, drained);
    this.#child.process.stdout.destroy();
    this.#child.process.stderr.destroy();
    this.#context.events.ended(failure);
  }
}
