/**
 * Settings that have a reserved meaning and are not enforced yet. Each is refused, so that nobody relies on a guard
 * that does nothing. `*` is any name or index, and `=value` reserves one value of a key.
 */
const UNENFORCED = new Set(["rules.*.record"]);

export const NOT_ENFORCED = "is not enforced by this version, so it is refused rather than ignored";

export function isUnenforced(path: readonly (string | number)[], value?: string): boolean {
  const place = path.map((step, index) => (index === 1 && path.length > 2 ? "*" : step)).join(".");
  return UNENFORCED.has(value === undefined ? place : `${place}=${value}`);
}
