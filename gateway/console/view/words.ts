/** Numbers and spans of time, in words. The page's script uses them too. */
const NUMBERS = new Intl.NumberFormat("en-US");

export function count(number: number, noun?: string): string {
  return NUMBERS.format(number) + (noun === undefined ? "" : ` ${noun}${number === 1 ? "" : "s"}`);
}

export function size(bytes: number): string {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000 });

/** `45 s`, `12 min`, `3 h` */
export function span(milliseconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => milliseconds >= 2 * each) ?? ["s", 1000];
  return `${Math.floor(Math.max(0, milliseconds) / length)} ${unit}`;
}

/** `3 h 59 min`, where whole hours would take too much off. */
export function timeLeft(milliseconds: number): string {
  const minutes = Math.floor(milliseconds / 60_000);
  return minutes >= 60 && minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : span(milliseconds);
}

/** An error's message as a sentence. */
export function sentence(message: string): string {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}${message.endsWith(".") ? "" : "."}`;
}
