/** A letter for the type, then a length that counts its own four bytes. */
const HEADER_BYTES = 5;

/** Takes a server's bytes, starting between two messages, and tells of each message before its body has come. */
export function messageHeaders(onHeader: (type: string, bodyLength: number) => void): (chunk: Buffer) => void {
  const header = Buffer.alloc(HEADER_BYTES);
  let filled = 0;
  let toSkip = 0;
  return (chunk) => {
    let at = toSkip;
    while (at < chunk.length) {
      const copied = chunk.copy(header, filled, at, at + HEADER_BYTES - filled);
      at += copied;
      filled = (filled + copied) % HEADER_BYTES;
      if (filled > 0) break;
      const bodyLength = Math.max(0, header.readUInt32BE(1) - 4);
      onHeader(header.toString("latin1", 0, 1), bodyLength);
      at += bodyLength;
    }
    toSkip = at - chunk.length;
  };
}
