import { codeOf } from "../errors.ts";
import { StatementRefused, type Database } from "./database.ts";
import { whileGrowing } from "./group-commit.ts";

/** Gives one output for each input, in their order. */
type Load<Input, Output> = (inputs: Input[]) => Promise<Output[]>;

interface Waiting<Input, Output> {
  readonly input: Input;
  readonly resolve: (output: Output) => void;
  readonly reject: (error: unknown) => void;
}

/** Kept low, because a row can hold a call's arguments. */
const MAX_INPUTS = 32;
const TIMED_OUT = "57014";

/**
 * Lets concurrent readers share one round trip. Nobody joins a read that is under way, so each sees all that was
 * committed before it asked, as it would with a statement of its own.
 */
export class SharedRead<Input, Output> {
  readonly #load: Load<Input, Output>;
  readonly #queue: Waiting<Input, Output>[] = [];
  #draining = false;
  #shared = false;

  constructor(load: Load<Input, Output>) {
    this.#load = load;
  }

  read(input: Input): Promise<Output> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ input, resolve, reject });
      if (this.#draining) return;
      this.#draining = true;
      setImmediate(() => void this.#drain());
    });
  }

  async #drain(): Promise<void> {
    if (this.#shared) await whileGrowing(this.#queue);
    const group = this.#queue.splice(0, MAX_INPUTS);
    this.#shared = group.length > 1;
    await this.#send(group);
    if (this.#queue.length > 0) setImmediate(() => void this.#drain());
    else this.#draining = false;
  }

  async #send(group: Waiting<Input, Output>[]): Promise<void> {
    try {
      const outputs = await this.#load(group.map(({ input }) => input));
      group.forEach(({ resolve }, at) => resolve(outputs[at] as Output));
    } catch (error) {
      const refused = error instanceof StatementRefused && codeOf(error.cause) !== TIMED_OUT;
      if (refused && group.length > 1) await Promise.all(group.map((waiting) => this.#send([waiting])));
      // A database that is silent or stalled must not keep each of the groups behind this one waiting in turn.
      else for (const { reject } of refused ? group : [...group, ...this.#queue.splice(0)]) reject(error);
    }
  }
}

/** A function that reads one thing, from one that reads many. */
export function sharedRead<Input, Output>(
  load: (database: Database, inputs: Input[]) => Promise<Output[]>,
): (database: Database, input: Input) => Promise<Output> {
  const readers = new WeakMap<Database, SharedRead<Input, Output>>();
  return (database, input) => {
    let reader = readers.get(database);
    if (!reader) readers.set(database, (reader = new SharedRead((inputs) => load(database, inputs))));
    return reader.read(input);
  };
}

/** For inputs that are often the same: `one` is run once for each that differs. */
export function onceEach<Input, Output>(one: (input: Input) => Promise<Output>): Load<Input, Output> {
  return (inputs) => {
    const reads = new Map([...new Set(inputs)].map((input) => [input, one(input)]));
    return Promise.all(inputs.map((input) => reads.get(input) as Promise<Output>));
  };
}
