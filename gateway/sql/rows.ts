/** Cells as JSON text, and the caps that apply while rows arrive. */
import { readNumber } from "../../sdk/binding/number.ts";
import { Refusal } from "./refusal.ts";

export interface Rows {
  readonly columns: readonly string[];
  /** Each row's JSON text. */
  readonly rows: readonly string[];
  readonly truncatedBy: "max_rows" | "max_bytes" | undefined;
}

export const NO_ROWS: Rows = { columns: [], rows: [], truncatedBy: undefined };

/**
 * Most clients read a JSON number into a double. A number that would change there is sent as a string of its digits,
 * so that no reader can round it unawares.
 */
export function exactNumberCell(digits: string): string {
  const value = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/.test(digits) ? readNumber(digits) : undefined;
  return typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? digits : JSON.stringify(digits);
}

export function floatCell(value: number): string {
  return Number.isFinite(value) ? String(value) : `"${value}"`;
}

export class RowCollector {
  readonly #maxRows: number;
  readonly #rows: string[] = [];
  readonly #columns: readonly string[];
  #room: number;
  #truncatedBy: Rows["truncatedBy"];

  constructor(columns: readonly string[], caps: { readonly maxRows: number; readonly maxBytes: number }) {
    this.#columns = columns;
    this.#maxRows = caps.maxRows;
    this.#room = caps.maxBytes - Buffer.byteLength(JSON.stringify(columns));
    if (this.#room < 0) throw new Refusal("execution_error", "the column names alone are past limits.sqlResult");
  }

  /**
   * Takes a whole row or none of it, and says whether more are wanted. `leastBytes` spares encoding a row that cannot
   * fit.
   */
  add(leastBytes: number, encode: () => string): boolean {
    if (this.#truncatedBy) return false;
    if (this.#rows.length === this.#maxRows) return this.stop("max_rows");
    if (leastBytes > this.#room) return this.stop("max_bytes");
    const row = encode();
    this.#room -= Buffer.byteLength(row) + 1;
    if (this.#room < 0) return this.stop("max_bytes");
    this.#rows.push(row);
    return true;
  }

  stop(cap: "max_rows" | "max_bytes"): false {
    this.#truncatedBy ??= cap;
    return false;
  }

  get collected(): Rows {
    return { columns: this.#columns, rows: this.#rows, truncatedBy: this.#truncatedBy };
  }
}
