/** Where two definitions of a tool or prompt differ, and whether a caller written for the first could break. */
import { isJsonArray, isJsonObject, pointerOf, type Json, type JsonObject } from "../binding/json.ts";
import { spell } from "./spelling.ts";

export interface Difference {
  /** A JSON Pointer into the definition. */
  readonly path: string;
  /** `additive` is about programs only: new wording can still mislead a model. */
  readonly impact: "additive" | "breaking";
  readonly what: string;
  /** JSON text, or null where there is no value. */
  readonly before: string | null;
  readonly after: string | null;
}

type Path = readonly string[];
type Judgement = readonly [Difference["impact"], string];

/** Keywords whose members are named by the schema's author. */
const NAMING = new Set(["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"]);
const BRANCHING = new Set(["allOf", "anyOf", "oneOf", "prefixItems", "items"]);
const WORDING = new Set(["description", "title", "examples", "$comment", "icons", "_meta", "deprecated"]);
const BOUND = /^(min|max|exclusiveM)/;

export function differencesOf(before: Json, after: Json): Difference[] {
  const found: Difference[] = [];

  /** `role` is the keyword that holds this value or, with `named`, the one that holds its name. */
  function compare(path: Path, old: Json | undefined, now: Json | undefined, role: string, named: boolean): void {
    const naming = !named && NAMING.has(role);
    const [one, other] = naming ? [old ?? {}, now ?? {}] : [old, now];
    const opaque = !named && (WORDING.has(role) || role === "const" || role === "default");
    if (isJsonObject(one) && isJsonObject(other) && !opaque && (!naming || hasMembers(one) || hasMembers(other))) {
      for (const key of new Set([...Object.keys(one), ...Object.keys(other)])) {
        compare([...path, key], member(one, key), member(other, key), naming ? role : key, naming);
      }
    } else if (BRANCHING.has(role) && isJsonArray(old) && isJsonArray(now) && old.length === now.length) {
      old.forEach((item, index) => compare([...path, String(index)], item, now[index], "", false));
    } else if (textOf(old) !== textOf(now)) {
      const [impact, what] = named ? judgeNamed(role, old, now) : judge(path, role, old, now);
      found.push({ path: pointerOf(path), impact, what, before: textOf(old), after: textOf(now) });
    }
  }

  compare([], before, after, "", false);
  return found;
}

function judgeNamed(role: string, old: Json | undefined, now: Json | undefined): Judgement {
  if (now === undefined) return ["breaking", "a removed field"];
  if (old === undefined && role !== "patternProperties") return ["additive", "a new field"];
  return ["breaking", "a changed field"];
}

/** What is not known to be harmless is breaking. */
function judge(path: Path, keyword: string, old: Json | undefined, now: Json | undefined): Judgement {
  const isOutput = path[0] === "outputSchema";
  const lost = itemsOf(old).some((item) => !itemsOf(now).includes(item));
  const gained = itemsOf(now).some((item) => !itemsOf(old).includes(item));
  if (path.length === 0 || WORDING.has(keyword)) return ["additive", "changed wording"];
  if (path[0] === "annotations") return ["breaking", "a changed hint"];
  if (path[0] === "arguments") return judgePromptArguments(old, now);
  if (keyword === "required") {
    if (isOutput) return lost ? ["breaking", "an output no longer required"] : ["additive", "a newly required output"];
    return gained ? ["breaking", "a newly required input"] : ["additive", "no newly required input"];
  }
  if (keyword === "enum" && old !== undefined && now !== undefined) {
    if (lost) return ["breaking", "a changed enum value"];
    return gained ? [isOutput ? "breaking" : "additive", "a new enum value"] : ["additive", "reordered values"];
  }
  if (keyword === "writeOnly" && old === true) return ["breaking", "a field no longer redacted"];
  if (path.length === 1 && isOutput && old === undefined) return ["additive", "a new output schema"];
  if (BOUND.test(keyword) && !isOutput && isLooser(keyword, old, now)) return ["additive", "a looser bound"];
  return ["breaking", now === undefined ? "a removed constraint" : "a changed constraint"];
}

function isLooser(keyword: string, old: Json | undefined, now: Json | undefined): boolean {
  if (now === undefined) return true;
  return typeof old === "number" && typeof now === "number" && (/min/i.test(keyword) ? now < old : now > old);
}

function judgePromptArguments(old: Json | undefined, now: Json | undefined): Judgement {
  const names = (list: Json | undefined, onlyRequired: boolean) =>
    (isJsonArray(list) ? list.filter(isJsonObject) : [])
      .filter(({ required }) => !onlyRequired || required === true)
      .map(({ name }) => name);
  if (names(old, false).some((name) => !names(now, false).includes(name))) return ["breaking", "a removed field"];
  if (names(now, true).some((name) => !names(old, true).includes(name))) return ["breaking", "a newly required input"];
  return ["additive", "new or reworded arguments"];
}

function member(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

function hasMembers(object: JsonObject): boolean {
  return Object.keys(object).length > 0;
}

function itemsOf(list: Json | undefined): string[] {
  return isJsonArray(list) ? list.map(spell) : [];
}

function textOf(value: Json | undefined): string | null {
  return value === undefined ? null : spell(value);
}
