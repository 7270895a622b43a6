/** A part of a YAML or JSON document, as the JSON that a call would carry. No number is rounded on the way. */
import { isRecord } from "../../config/document.ts";
import type { Path, Problem } from "../../../sdk/policy/problems.ts";

/** Stands in a document for a number. It is a function so that no schema takes it for a map or a text. */
type Digits = () => string;

export function keepDigits(number: unknown, source: string | undefined): Digits {
  return () => source ?? String(number);
}

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** What JSON cannot hold, or could hold in two ways, is added to `problems`. */
export function exactJson(value: unknown, path: Path, problems: Problem[]): string {
  if (typeof value === "function") {
    const digits = (value as Digits)();
    if (JSON_NUMBER.test(digits)) return digits;
    problems.push({
      path,
      message: "is not a number as JSON writes it: respell it, or put it in quotes if it is text",
    });
    return "null";
  }
  if (Array.isArray(value))
    return `[${value.map((item, index) => exactJson(item, [...path, index], problems)).join()}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    problems.push({ path, message: "is of a YAML type that JSON does not have" });
    return "null";
  }
  const members = Object.entries(value).map(([key, member]) => {
    return `${JSON.stringify(key)}:${exactJson(member, [...path, key], problems)}`;
  });
  return `{${members.join()}}`;
}
