/**
 * The library's built-ins cannot be replaced, so an expression is printed again to call ours: equality that mixes ints
 * and doubles at any depth, maps that keep every key, conversions that never round, and RE2 in place of RegExp.
 */
import type { ASTNode } from "@marcbachmann/cel-js";
import { readNumber } from "../binding/number.ts";
import { messageOf } from "../errors.ts";
import { compilePattern, ConditionError } from "./cel-environment.ts";
import { celNumber, Decimal } from "./cel-values.ts";

export function rewrite(node: ASTNode): string {
  switch (node.op) {
    case "value":
      return typeof node.args === "number" ? doubleLiteral(textOf(node)) : textOf(node);
    case "id":
      return node.args;
    case ".":
    case ".?":
      return `(${rewrite(node.args[0])})${node.op}${node.args[1]}`;
    case "[]":
    case "[?]":
      return `(${rewrite(node.args[0])})${node.op.slice(0, -1)}_key(${rewrite(node.args[1])})]`;
    case "call":
      return functionCall(...node.args);
    case "rcall":
      return methodCall(...node.args);
    case "list":
      return `[${listed(node.args)}]`;
    case "map":
      return `_map([${node.args.map((entry) => `[${listed(entry)}]`).join(", ")}])`;
    case "?:":
      return `(${rewrite(node.args[0])} ? dyn(${rewrite(node.args[1])}) : dyn(${rewrite(node.args[2])}))`;
    case "!_":
    case "-_":
      return `${node.op.slice(0, 1)}(${rewrite(node.args)})`;
    case "==":
      return `_equal(${listed(node.args)})`;
    case "!=":
      return `!_equal(${listed(node.args)})`;
    case "in":
      return `_in(${listed(node.args)})`;
    default:
      return `(${rewrite(node.args[0])} ${node.op} ${rewrite(node.args[1])})`;
  }
}

function textOf(node: ASTNode): string {
  return node.input.slice(node.start, node.end);
}

function listed(nodes: readonly ASTNode[]): string {
  return nodes.map(rewrite).join(", ");
}

/** A literal means what the same digits mean in an argument. */
function doubleLiteral(text: string): string {
  const read = readNumber(text);
  const value = read === undefined ? undefined : celNumber(read);
  if (value === undefined || value instanceof Decimal) throw new ConditionError(`a double cannot hold ${text} exactly`);
  return typeof value === "bigint" ? `dyn(_integer("${value}"))` : text;
}

function functionCall(name: string, operands: readonly ASTNode[]): string {
  if (name === "matches") checkPattern(operands[1]);
  const guarded = name === "double" || name === "duration";
  return guarded ? `${name}(_${name}Source(${listed(operands)}))` : `${name}(${listed(operands)})`;
}

function methodCall(name: string, receiver: ASTNode, operands: readonly ASTNode[]): string {
  if (name === "matches") return functionCall(name, [receiver, ...operands]);
  if (name === "json") return functionCall("_json", [receiver]);
  return `(${rewrite(receiver)}).${name}(${listed(operands)})`;
}

function checkPattern(pattern: ASTNode | undefined): void {
  if (pattern?.op !== "value" || typeof pattern.args !== "string") return;
  try {
    compilePattern(pattern.args);
  } catch (error) {
    throw new ConditionError(`the pattern is not valid RE2 (${messageOf(error)})`);
  }
}
