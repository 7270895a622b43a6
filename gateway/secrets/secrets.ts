import { needleFor, REDACTED, redactJson, redactText, type Needle } from "./needles.ts";
import { redactPaths } from "./paths.ts";
import { PATTERNS, type PatternName } from "./patterns.ts";

/** What a server's `redact` adds to the configured secrets. */
export interface RedactSettings {
  readonly paths: readonly string[];
  readonly patterns: readonly PatternName[];
}

/** Anything shorter turns up in ordinary text by chance. */
export const SHORTEST_SECRET = 6;
const ISSUED_KEPT = 16;

/** The values that nothing may show. They are private, so printing whatever holds this prints none of them. */
export class Secrets {
  readonly #configured: Set<string>;
  readonly #issued = new Map<string, readonly string[]>();
  #needles: readonly Needle[] | undefined;
  #base: Secrets | undefined;

  constructor(values: Iterable<string> = []) {
    this.#configured = new Set(values);
  }

  /** Adds another config's. The earlier ones stay: a secret that has left the config may well still work. */
  adopt(other: Secrets): this {
    for (const value of other.#configured) this.#configured.add(value);
    this.#needles = undefined;
    return this;
  }

  /** All of these, now and later, and whatever is issued to the result, which these know nothing of. */
  extend(): Secrets {
    const extended = new Secrets();
    extended.#base = this;
    return extended;
  }

  /** Adds a token that was issued while running. Each holder's newest few are kept. */
  issue(holder: string, token: string): void {
    if (token.length < SHORTEST_SECRET) return;
    const others = this.#issued.get(holder)?.filter((known) => known !== token) ?? [];
    this.#issued.set(holder, [token, ...others].slice(0, ISSUED_KEPT));
    this.#needles = undefined;
  }

  redactText(text: string, more?: RedactSettings): string {
    return redactText(text, this.#needlesWith(more));
  }

  /** Whether the text holds a secret, or the mark that is left where one was cut out. */
  shows(text: string, more?: RedactSettings): boolean {
    return text.includes(REDACTED) || this.redactText(text, more) !== text;
  }

  /** `json` must be well formed. With nothing to cut out, the same text comes back. */
  redactJson(json: string, more?: RedactSettings): string {
    return redactJson(more ? redactPaths(json, more.paths) : json, this.#needlesWith(more));
  }

  #needlesWith(more: RedactSettings | undefined): readonly Needle[] {
    this.#needles ??= [...new Set([...this.#configured, ...[...this.#issued.values()].flat()].flatMap(spellings))].map(
      needleFor,
    );
    const needles = this.#base ? [...this.#base.#needlesWith(undefined), ...this.#needles] : this.#needles;
    return more ? [...needles, ...more.patterns.flatMap((name) => PATTERNS[name])] : needles;
  }
}

/** An error from an HTTP client often quotes the URL that it asked for. */
function spellings(secret: string): string[] {
  return [secret, encodeURIComponent(secret.toWellFormed())];
}
