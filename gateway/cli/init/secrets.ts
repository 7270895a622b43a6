/** Tells which imported values go to the env file. Moving a harmless one costs nothing, so doubt counts as secret. */
import { escaped, variableName, type Piece } from "./variables.ts";

const SECRET_NAME =
  /token|secret|passw|passphrase|pwd|credential|auth|bearer|cookie|dsn|key|(?:^|[^a-z])(?:pat|pass|pin|sig)(?:$|[^a-z])/i;
const URL_SECRET = /:\/\/[^/\s]*@|:\/\/[^/\s:]*:[^/\s]*$(?<!:\d{1,5})|:\/\/\S*\?\S*=/;
const EMBEDDED_SECRET = /(?:token|secret|password|pwd|key)["']?\s*[=:]\s*\S|\b(?:bearer|basic) \S/i;
const KNOWN_PREFIX = /\b(?:sk-|sk_|rk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|ntn_|hf_|eyJ)[\w-]{6}/;
const PATH = /^(?:[/~.]|[A-Za-z]:[\\/]|\\\\)/;
const PLAIN = /^(?:\d{0,6}|[a-z][a-z_.,-]{0,23}|[A-Z]{1,10}|[a-z]+(?:-[a-z]+)*-\d|https?:\/\/\S+)$/;
const PLAIN_HEADER = /^(?:accept|accept-language|content-type|user-agent|.*-version)$/i;

/** Where a value stands: under a name that says it is secret, where only plain values may stay, or anywhere else. */
export type Suspicion = "certain" | "unless_plain" | "by_looks";

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

export function suspicionOfHeader(name: string): Suspicion {
  return PLAIN_HEADER.test(name) ? "by_looks" : "certain";
}

function isSecret(text: string, suspicion: Suspicion): boolean {
  if (text === "") return false;
  if (suspicion === "certain" || URL_SECRET.test(text) || EMBEDDED_SECRET.test(text)) return true;
  if (PATH.test(text)) return false;
  const isRandom = (word: string) => (word.match(/\d[A-Za-z]|[A-Za-z]\d/g)?.length ?? 0) >= 3;
  if (
    KNOWN_PREFIX.test(text) ||
    text
      .replace(/@sha256:\w+/, "")
      .match(/[\w+=-]{16,}/g)
      ?.some(isRandom)
  )
    return true;
  return suspicion === "unless_plain" && !PLAIN.test(text);
}

/** The values bound for the env file, by the variable that stands for each. */
export class Secrets {
  readonly values = new Map<string, string>();

  /** The text for the config, with each secret piece replaced by a variable named after `words`. */
  write(pieces: readonly Piece[], suspicion: Suspicion, ...words: string[]): string {
    const hasReference = pieces.some((piece) => "reference" in piece);
    const written = pieces.map((piece, index) => {
      if ("reference" in piece) {
        const [, name, fallback = ""] = /^\$\{(\w+):-(.*)\}$/s.exec(piece.reference) ?? [];
        if (name === undefined || !isSecret(fallback, suspicion) || this.values.has(name)) return piece.reference;
        // The real environment wins over the env file, so a value there is still only a default.
        this.values.set(name, fallback);
        return `\${${name}}`;
      }
      const [, scheme = "", rest = ""] = /^((?:Bearer|Basic|Token) )?(.*)$/s.exec(piece.literal) ?? [];
      const secret = isSecret(piece.literal, hasReference ? "by_looks" : suspicion) && rest !== "";
      // A "$" just before a reference would read as the escape.
      const clashes = rest.endsWith("$") && index < pieces.length - 1;
      return secret || clashes ? `${scheme}\${${this.#keep(rest, words)}}` : escaped(piece.literal);
    });
    return written.join("");
  }

  #keep(value: string, words: string[]): string {
    let name = variableName(...words);
    for (let copy = 2; (this.values.get(name) ?? value) !== value; copy++) name = variableName(...words, String(copy));
    this.values.set(name, value);
    return name;
  }
}
