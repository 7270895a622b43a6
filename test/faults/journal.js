/** Records kept as JSON Lines, since a long run's would not sit well in memory. */
import { createReadStream, createWriteStream } from "node:fs";
import { createInterface } from "node:readline";
import { finished } from "node:stream/promises";

export function openJournal(file) {
  const stream = createWriteStream(file);
  return { add: (entry) => void stream.write(`${JSON.stringify(entry)}\n`), close: () => finished(stream.end()) };
}

export async function* readJournal(file) {
  for await (const line of createInterface({ input: createReadStream(file) })) yield JSON.parse(line);
}
