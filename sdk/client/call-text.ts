import { checkName } from "../authority/call.ts";
import { writeJson } from "../binding/raw-json.ts";
import { snapshot } from "../binding/snapshot.ts";
import { InvalidArguments } from "../errors.ts";
import type { McpCall } from "./types.ts";

/** A program's call, read once and turned into text, so that nothing it does later can change what was bound. */
export interface CallText {
  readonly server: string;
  readonly tool: string;
  readonly tenantId: string | undefined;
  readonly principalId: string | undefined;
  readonly sessionId: string | null;
  readonly approvalId: string | undefined;
  readonly idempotencyKey: string | undefined;
  readonly argumentsJson: string;
  readonly schemaJson: string;
  readonly attributesJson: string;
  /** A deeply frozen copy of the arguments. */
  readonly frozen: unknown;
  /** Set when a value cannot be held in JSON. Such a call is blocked, and the texts above are placeholders. */
  readonly flaw: string | undefined;
}

/** Deeper than any limit that a gate may set, and shallower than the stack. */
const MAX_NESTING = 1000;

const CALL_KEYS = ["server", "tool", "arguments", "schema", "context"];
const CONTEXT_KEYS = ["tenantId", "principalId", "sessionId", "attributes", "approvalId", "idempotencyKey"];

/** Throws InvalidArguments for a call whose names are not even texts: that is a fault of the program, not a block. */
export function readCall(call: McpCall): CallText {
  checkKeys(call, "the call", CALL_KEYS);
  const { server, tool, arguments: args = {}, schema = null, context = {} } = call;
  checkKeys(context, "context", CONTEXT_KEYS);
  const names = {
    server: checkName(server, "server"),
    tool: checkName(tool, "tool"),
    tenantId: optionalName(context.tenantId, "context.tenantId"),
    principalId: optionalName(context.principalId, "context.principalId"),
    sessionId: optionalText(context.sessionId, "context.sessionId") ?? null,
    approvalId: optionalText(context.approvalId, "context.approvalId"),
    idempotencyKey: optionalText(context.idempotencyKey, "context.idempotencyKey"),
  };
  try {
    const frozen = snapshot(args, "arguments", MAX_NESTING);
    const schemaJson = writeJson(snapshot(schema, "schema", MAX_NESTING));
    const attributesJson = writeJson(snapshot(context.attributes ?? {}, "context.attributes", MAX_NESTING));
    return { ...names, argumentsJson: writeJson(frozen), schemaJson, attributesJson, frozen, flaw: undefined };
  } catch (error) {
    if (!(error instanceof InvalidArguments)) throw error;
    // Arguments that are not an object are refused by every gate, which then certifies the block.
    return {
      ...names,
      argumentsJson: "null",
      schemaJson: "null",
      attributesJson: "{}",
      frozen: null,
      flaw: error.message,
    };
  }
}

/** What stood under a misspelt key would look bound, and could change after approval unnoticed. */
function checkKeys(value: unknown, what: string, known: readonly string[]): void {
  if (typeof value !== "object" || value === null) throw new InvalidArguments(`${what} must be an object`);
  const stray = Object.keys(value).find((key) => !known.includes(key));
  if (stray === undefined) return;
  throw new InvalidArguments(
    `${what} has ${JSON.stringify(stray)}, which nothing binds; its keys are ${known.join(", ")}`,
  );
}

function optionalName(name: unknown, what: string): string | undefined {
  return name === undefined ? undefined : checkName(name, what);
}

function optionalText(text: unknown, what: string): string | undefined {
  if (text === undefined || text === null) return undefined;
  if (typeof text !== "string") throw new InvalidArguments(`${what} must be a text`);
  return text;
}
