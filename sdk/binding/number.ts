/** A JSON number whose decimal value differs from that of its RFC 8785 form, such as 9007199254740993. */
export class ExactNumber {
  /** Digits with no leading or trailing zero, then the exponent: `9007199254740993e0`, `-15e-400`. */
  readonly decimal: string;
  readonly #nearest: number;

  constructor(decimal: string, nearest: number) {
    this.decimal = decimal;
    this.#nearest = nearest;
  }

  /** Only the canonical form may use the rounded value, and it binds `decimal` beside it. */
  toJSON(): number {
    return this.#nearest;
  }
}

/** The value of a well-formed JSON number literal, or undefined when it is out of range. */
export function readNumber(literal: string): number | ExactNumber | undefined {
  const nearest = Number(literal);
  if (!Number.isFinite(nearest)) return undefined;
  const shortest = String(nearest);
  if (shortest === literal) return nearest;
  const decimal = decimalOf(literal);
  if (decimal === undefined) return undefined;
  if (decimal === "0e0") return 0;
  return decimal === decimalOf(shortest) ? nearest : new ExactNumber(decimal, nearest);
}

/** Keeps the exponent's arithmetic within what a double counts exactly. */
const MAX_EXPONENT = 1e15;

function decimalOf(literal: string): string | undefined {
  const sign = literal.startsWith("-") ? "-" : "";
  const [mantissa = "", power = "0"] = literal.slice(sign.length).split(/e/i);
  const [whole = "", fraction = ""] = mantissa.split(".");
  const digits = whole + fraction;
  let start = 0;
  let end = digits.length;
  while (start < end && digits[start] === "0") start++;
  while (start < end && digits[end - 1] === "0") end--;
  if (start === end) return "0e0";
  if (Math.abs(Number(power)) > MAX_EXPONENT) return undefined;
  return `${sign}${digits.slice(start, end)}e${Number(power) - fraction.length + (digits.length - end)}`;
}
