import type { Json, JsonObject } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import { RawJson } from "./raw-json.ts";

/** An object that has been read strictly before. Each member is read when it is first used, so most never are. */
export function readWhenUsed(json: string): JsonObject {
  const object = Object.create(null) as JsonObject;
  for (const [key, { text }] of RawJson.trusted(json).members()) {
    let value: Json | undefined;
    Object.defineProperty(object, key, { enumerable: true, get: () => (value ??= readJson(text, Infinity)) });
  }
  return object;
}
