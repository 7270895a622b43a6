/** Judges a statement for a database that is not ours to open, from its text alone. */
import { constants, DatabaseSync } from "@photostructure/sqlite";
import { messageOf } from "../../../sdk/errors.ts";
import { BEFORE_BRACKET, FUNCTIONS, TABLE_FUNCTIONS } from "./functions.ts";
import { isSign, isWord, readStatement, type Token } from "./statement.ts";

// The engine asks as soon as it has parsed a query, so nothing is ever resolved, planned or run here.
const parser = new DatabaseSync(":memory:");
parser.setAuthorizer(() => constants.SQLITE_DENY);

/** It may also throw a Refusal. */
export function onlyReads(sql: string): boolean {
  const { text, tokens } = readStatement(sql);
  return tokens.every((token, at) => isHarmless(token, at, tokens)) && parses(text);
}

function isHarmless(token: Token, at: number, tokens: readonly Token[]): boolean {
  if (token.kind !== "word" && token.kind !== "quoted") return true;
  // As a table, a pragma needs no brackets, and pragma_optimize writes.
  if (token.value.startsWith("pragma_")) return false;
  if (!isSign(tokens[at + 1], "(") || FUNCTIONS.has(token.value) || TABLE_FUNCTIONS.has(token.value)) return true;
  if (token.kind === "word" && BEFORE_BRACKET.has(token.value)) return true;
  const isTypeName = isWord(tokens[at - 1], "as");
  return isTypeName || namesCommonTable(at, tokens);
}

/** `name(a, b) AS [NOT] [MATERIALIZED] (`, which no call can be. */
function namesCommonTable(name: number, tokens: readonly Token[]): boolean {
  let at = name + 2;
  while (tokens[at] && !isSign(tokens[at], ")") && !isSign(tokens[at], "(")) at++;
  if (!isSign(tokens[at++], ")") || !isWord(tokens[at++], "as")) return false;
  if (isWord(tokens[at], "not")) at++;
  if (isWord(tokens[at], "materialized")) at++;
  return isSign(tokens[at], "(");
}

function parses(text: string): boolean {
  try {
    parser.prepare(text);
    return false;
  } catch (error) {
    return messageOf(error) === "not authorized";
  }
}
