/** The labels that come from a tool's result. */
import { isJsonArray, isJsonObject, type Json } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import { celValue } from "../policy/cel-values.ts";
import type { Expression } from "../policy/condition.ts";
import { compileLabel, labelValue, type Recorded } from "../policy/record.ts";
import type { Execution } from "../store/rows.ts";

const NESTING = 1000;
const MAX_COMPILED = 1000;
const MCP_MEMBERS = new Set(["content", "structuredContent", "isError", "resultType", "_meta"]);

/** By source, since an execution is labelled as its rule said when it began, whatever the policy has become. */
const compiled = new Map<string, Expression>();

/** Those of the labels that are due which this result gives. It never throws. */
export function labelsOfResult(due: Recorded["due"], json: string, runBy: Execution["run_by"]): [string, string][] {
  const wanted = Object.entries(due);
  const result = wanted.length > 0 ? attempt(() => celValue(payloadOf(readJson(json, NESTING), runBy))) : undefined;
  if (result === undefined) return [];
  return wanted.flatMap(([name, source]): [string, string][] => {
    const value = attempt(() => labelValue(expressionOf(source)({ result })));
    return value === undefined ? [] : [[name, value]];
  });
}

/** Of an MCP result: its structured content, or its one text, read as JSON if it is. A caller may report any value. */
function payloadOf(result: Json, runBy: Execution["run_by"]): Json {
  if (!isJsonObject(result)) return result;
  if (runBy === "caller" && !Object.keys(result).every((key) => MCP_MEMBERS.has(key))) return result;
  const { structuredContent, content = null } = result;
  if (structuredContent !== undefined) return structuredContent;
  const texts = (isJsonArray(content) ? content : []).filter(isJsonObject).filter(({ type }) => type === "text");
  const text = texts.length === 1 ? texts[0]?.text : undefined;
  return typeof text === "string" ? (attempt(() => readJson(text, NESTING)) ?? text) : result;
}

function expressionOf(source: string): Expression {
  if (compiled.size >= MAX_COMPILED) compiled.clear();
  const expression = compiled.get(source) ?? compileLabel(source);
  compiled.set(source, expression);
  return expression;
}

function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
