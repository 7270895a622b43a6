/**
 * Keeps large bytes out of `malloc`. glibc serves blocks of up to 32 MiB from heaps that shrink only at their ends, so one
 * small block that outlives a burst of large ones keeps the memory of them all. V8 maps a buffer that has a
 * `maxByteLength` by itself, and its pages go back to the system with it.
 */
const LARGE = 1024 * 1024;

/** `Buffer.alloc`. */
export function allocateAnySize(size: number): Buffer {
  return size < LARGE ? Buffer.alloc(size) : Buffer.from(new ArrayBuffer(size, { maxByteLength: size }), 0, size);
}

/** Puts copies in place of large bytes, for `postMessage` to transfer. It would itself copy them twice, through `malloc`. */
export function toTransfer(values: readonly unknown[]): [values: unknown[], buffers: ArrayBuffer[]] {
  const buffers: ArrayBuffer[] = [];
  const sent = values.map((value) => {
    if (!(value instanceof Uint8Array) || value.length < LARGE) return value;
    const copy = allocateAnySize(value.length);
    copy.set(value);
    buffers.push(copy.buffer as ArrayBuffer);
    return copy;
  });
  return [sent, buffers];
}
