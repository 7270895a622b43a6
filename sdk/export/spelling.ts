import { isJsonArray, isJsonObject, type Json } from "../binding/json.ts";
import { ExactNumber } from "../binding/number.ts";

/** JSON text that is the same for two values exactly when they are equal. Unlike RFC 8785, it rounds no number. */
export function spell(value: Json): string {
  if (value instanceof ExactNumber) return value.decimal.replace(/e0$/, "");
  if (isJsonArray(value)) return `[${value.map(spell).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${spell(member)}`).join(",")}}`;
}
