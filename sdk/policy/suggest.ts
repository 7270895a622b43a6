/** A condition to offer the person who is about to allow calls like this one. */
import { isJsonArray, type Json, type JsonObject } from "../binding/json.ts";
import { printable } from "../binding/printable.ts";
import { folderOf } from "./paths.ts";

const PATH_NAME = /^(?:\w*(?:_paths?|Paths?)|paths?|file(?:name|path)?|dir(?:ectory)?|folder)$/;
/** These name a path only in some tools, so one of them has to look like one. Then none is left free. */
const PLACE_NAME = /^(?:source|destination|src|dest|target)$/;
/** The same path in another repository, or on another branch, is another file. */
const OWNER_NAMES = ["owner", "repo", "branch", "bucket"];
const MAX_PATH = 500;
const MAX_FOLDERS = 4;

/** Keeps each path argument in the folder that it has now. Undefined for a call that has none. */
export function suggestCondition(args: JsonObject): string | undefined {
  const places = Object.entries(args).filter(([name]) => PLACE_NAME.test(name));
  const arePaths = places.some(([, value]) => typeof value === "string" && /[/\\]/.test(value));
  const paths = Object.entries(args).filter(([name]) => PATH_NAME.test(name) || (arePaths && PLACE_NAME.test(name)));
  const owners = OWNER_NAMES.flatMap((name) => (isPath(args[name]) ? [`args.${name} == ${literal(args[name])}`] : []));
  const clauses = paths.map(([name, value]) => keepInPlace(`args.${name}`, value));
  return clauses.length > 0 && !clauses.includes(undefined) ? [...owners, ...clauses].join(" && ") : undefined;
}

function keepInPlace(argument: string, value: Json): string | undefined {
  if (isPath(value)) return nearTo(argument, value);
  if (!isJsonArray(value) || !value.every(isPath)) return undefined;
  const places = [...new Set(value.map((path) => nearTo("p", path)))];
  return places.length > 0 && places.length <= MAX_FOLDERS ? `${argument}.all(p, ${places.join(" || ")})` : undefined;
}

function nearTo(variable: string, path: string): string {
  const folder = folderOf(path);
  return folder === undefined ? `${variable} == ${literal(path)}` : `isUnder(${variable}, ${literal(folder)})`;
}

function isPath(value: Json | undefined): value is string {
  return typeof value === "string" && value.length <= MAX_PATH;
}

/** The agent chose this text, so whatever cannot be seen is written as an escape. */
function literal(text: string): string {
  return printable(JSON.stringify(text)).replace(/\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w/g, (escape) => {
    // CEL has no surrogates, and writes such a character as one escape.
    const code = (JSON.parse(`"${escape}"`) as string).codePointAt(0) ?? 0;
    return code > 0xffff ? `\\U${code.toString(16).padStart(8, "0")}` : escape;
  });
}
