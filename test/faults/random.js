import { createHash } from "node:crypto";

/** A generator of its own for each name under a seed, so that one stream's draws never shift another's. */
export function randomOf(seed, name) {
  let state = createHash("sha256").update(`${seed} ${name}`).digest().readUInt32BE() || 1;
  function next() {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  }
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  return {
    between,
    chance: (share) => next() < share,
    pick: (items) => items[between(0, items.length - 1)],
    shuffled: (items) =>
      items
        .map((item) => [next(), item])
        .toSorted(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}
