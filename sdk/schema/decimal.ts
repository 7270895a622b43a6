/** Arithmetic on JSON numbers as they were written, where a double would make 0.3 no multiple of 0.1. */
import { ExactNumber } from "../binding/number.ts";

/** `digits` has no zero at either end, and is empty for zero. */
export interface Decimal {
  readonly sign: -1 | 0 | 1;
  readonly digits: string;
  readonly exponent: number;
}

export function decimalOf(value: number | ExactNumber): Decimal {
  if (value === 0) return { sign: 0, digits: "", exponent: 0 };
  const [mantissa = "", power = ""] = (value instanceof ExactNumber ? value.decimal : value.toExponential()).split("e");
  const [whole = "", fraction = ""] = mantissa.replace("-", "").split(".");
  return {
    sign: mantissa.startsWith("-") ? -1 : 1,
    digits: whole + fraction,
    exponent: Number(power) - fraction.length,
  };
}

export function compare(one: Decimal, other: Decimal): number {
  if (one.sign !== other.sign) return one.sign - other.sign;
  const magnitude = one.digits.length + one.exponent - (other.digits.length + other.exponent);
  return one.sign * (magnitude || (one.digits === other.digits ? 0 : one.digits < other.digits ? -1 : 1));
}

export function isMultiple(value: Decimal, divisor: Decimal): boolean {
  if (value.sign === 0) return true;
  const shift = value.exponent - divisor.exponent;
  if (shift < 0) return false;
  // Further tens add only twos and fives, and the divisor has fewer than four of either for each digit.
  const tens = BigInt(Math.min(shift, 4 * divisor.digits.length));
  return (BigInt(value.digits) * 10n ** tens) % BigInt(divisor.digits) === 0n;
}
