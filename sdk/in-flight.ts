/**
 * A map for what is there for the length of one call. A Map that is always changing leaves a chain of outgrown tables,
 * which keep their entries alive until a full collection, and with them all that a call holds. Here those tables keep
 * only an emptied box.
 */
export class InFlight<Value> implements Iterable<Value> {
  readonly #boxes = new Map<number, { value: Value | undefined }>();
  #added = 0;

  get size(): number {
    return this.#boxes.size;
  }

  /** Gives the key, unless the caller has keys of its own. */
  add(value: Value, key = ++this.#added): number {
    this.#boxes.set(key, { value });
    return key;
  }

  get(key: number): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  delete(key: number): void {
    const box = this.#boxes.get(key);
    if (box) box.value = undefined;
    this.#boxes.delete(key);
  }

  *[Symbol.iterator](): Iterator<Value> {
    for (const { value } of this.#boxes.values()) yield value as Value;
  }
}
