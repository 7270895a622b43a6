/** The read-only calls that the gateway makes by itself for a rule. Each is decided, certified and checked as any call is. */
import { jcs } from "../../sdk/binding/canonical.ts";
import type { Json } from "../../sdk/binding/json.ts";
import { readJson } from "../../sdk/binding/read-json.ts";
import { schemaMisfit } from "../../sdk/checks/input-schema.ts";
import { keyOf, type BoundCall } from "../../sdk/core/call.ts";
import { InvalidArguments } from "../../sdk/errors.ts";
import { payloadOf } from "../../sdk/features/labels.ts";
import { COMMIT_PATIENCE } from "../../sdk/features/outcomes.ts";
import { isLargeOrBinary } from "../../sdk/features/state.ts";
import { splitTarget } from "../../sdk/glob.ts";
import { RawJson } from "../../sdk/json/raw-json.ts";
import { sha256 } from "../../sdk/keys/sha256.ts";
import type { LookedUp } from "../../sdk/policy/bound-state.ts";
import { cachedPattern } from "../../sdk/policy/cel-environment.ts";
import { celValue } from "../../sdk/policy/cel-values.ts";
import { ConditionError, variablesOf } from "../../sdk/policy/condition.ts";
import { stateUnavailable, type Reason } from "../../sdk/policy/reasons.ts";
import { argumentsFor, jsonText, type Lookup, type ToolRead } from "../../sdk/policy/state.ts";
import { within } from "../../sdk/within.ts";
import type { Reply } from "../upstream/exchange.ts";
import { paramHeaders } from "../upstream/headers.ts";
import { taskIn } from "./follow-task.ts";
import { boundMeta, metaToSend } from "./forwarded-meta.ts";
import { needsInput } from "./inputs.ts";
import type { Peer } from "./peer.ts";
import { prepare } from "./prepare.ts";
import type { Relay } from "./relay.ts";
import { isCurrent } from "./target.ts";
import { judged } from "./under-contract.ts";

const DEFAULT_TIMEOUT = 10_000;
const NESTING = 1000;
const OUTCOME_OF = {
  result: "SUCCEEDED",
  error: "SUCCEEDED",
  refused: "REFUSED",
  not_sent: "NOT_DISPATCHED",
  lost: "OUTCOME_UNKNOWN",
} as const;

/** The call, with the means to read its state as this caller. */
export function withLookups(relay: Relay, peer: Peer, call: BoundCall): BoundCall {
  const lookUp = async (lookup: Lookup & { tool: string }, rule: string): Promise<LookedUp | Reason> => {
    const found = await stateOf(lookup, (read) => readTool(relay, peer, call, read, { rule, name: lookup.name }));
    return typeof found === "string" ? stateUnavailable(lookup.name, found) : found;
  };
  const { stateSource, ...rest } = call;
  return { stateSource: { given: stateSource?.given, lookUp }, ...rest };
}

/** What came of one read. `why` is safe for the agent. The server's own words, `errorText`, are not. */
export type ToolReading =
  | ({ readonly kind: "value"; readonly callKey: string } & LookedUp)
  | {
      readonly kind: "failed";
      readonly why: string;
      readonly argumentsJson?: string;
      readonly callKey?: string;
      readonly errorText?: string | undefined;
      readonly overLimit?: boolean | undefined;
    };

/** A text says why there is no value. */
async function stateOf(
  lookup: Lookup & { tool: string },
  read: (what: ToolRead) => Promise<ToolReading>,
): Promise<LookedUp | string> {
  const { notFound, metadata, bytes } = lookup;
  const first = await read(lookup);
  const { argumentsJson = "{}" } = first;
  if (saidError(first, notFound)) return { value: null, argumentsJson };

  const found = selected(first, lookup.select);
  const text = typeof found === "string" ? undefined : (found.exact ?? found.value);
  const isUnreadable =
    first.kind === "failed"
      ? first.overLimit || saidError(first, metadata?.onError)
      : typeof text === "string" && isLargeOrBinary(text);
  if (!metadata || !isUnreadable) return found;
  const about = selected(await read(metadata), metadata.select);
  if (typeof about === "string") return about;
  let hashed = text;
  // Decoding turns many different bytes into this one character.
  if (bytes && typeof text === "string" && text.includes("\uFFFD")) {
    const reading = await read(bytes);
    const encoded = selected(reading, bytes.select);
    if (typeof encoded !== "string") hashed = jcs(encoded.exact ?? encoded.value);
    else if (reading.kind !== "failed" || !reading.overLimit) return encoded;
  }
  const hash = typeof hashed === "string" && { sha256: sha256(hashed) };
  const exact = { ...hash, metadata: about.exact ?? about.value };
  return { value: { ...hash, metadata: about.value }, exact, argumentsJson };
}

export function saidError(reading: ToolReading, pattern: string | undefined): boolean {
  const text = reading.kind === "failed" ? reading.errorText : undefined;
  return !!text && pattern !== undefined && cachedPattern(pattern).test(text);
}

function selected(reading: ToolReading, select: Lookup["select"]): LookedUp | string {
  if (reading.kind === "failed") return reading.why;
  if (!select) return reading;
  const of = (value: Json) => readJson(jsonText(select.evaluate({ result: celValue(value) })), NESTING);
  try {
    const { value, exact, argumentsJson } = reading;
    return { value: of(value), exact: exact === undefined ? undefined : of(exact), argumentsJson };
  } catch (error) {
    if (error instanceof ConditionError || error instanceof InvalidArguments) return "select gave no value";
    throw error;
  }
}

/**
 * Makes one read for the call `of`, with the credentials of its caller, to whom nothing of the server's is passed on.
 * Throws StoreUnavailable.
 */
export async function readTool(
  relay: Relay,
  caller: Peer,
  of: BoundCall,
  read: ToolRead,
  lookup: NonNullable<BoundCall["lookup"]>,
  variables = variablesOf(relay.calls.questionOf(of)),
): Promise<ToolReading> {
  const failed = (why: string) => ({ kind: "failed", why: `${read.tool} ${why}` }) as const;
  const refused = (reasons: readonly Reason[]) => failed(`was refused (${reasons.map(({ code }) => code).join(", ")})`);
  let argumentsJson: string;
  try {
    argumentsJson = argumentsFor(read, variables);
  } catch (error) {
    if (!(error instanceof ConditionError)) throw error;
    return failed(`has arguments that could not be worked out: ${error.message}`);
  }

  const { agent, era, session, capabilities, signal, gone } = caller;
  const peer = { agent, era, session, capabilities, signal, gone };
  const [server, tool] = splitTarget(read.tool);
  const roots = server === of.server.name ? RawJson.trusted(of.caller.attributesJson).get("roots") : undefined;
  const meta = server === of.server.name ? boundMeta(of.caller.attributesJson) : undefined;
  const request = { server, tool, argumentsJson, sessionId: of.caller.sessionId, roots, meta };
  const prepared = await prepare(relay, peer, request, false);
  if ("code" in prepared) return refused([prepared]);
  const { target, call: bound } = prepared;
  const obstacle = bound.withheld?.[0] ?? bound.unsendable ?? schemaMisfit(bound);
  if (obstacle) return refused([obstacle]);
  if (!(read.readOnly ?? bound.tool.annotations.readOnlyHint === true)) return failed("is not marked as read-only");

  // Under keys of its own, it neither spends nor is held up by a request of the agent's for the same read.
  const { call_key, intent_key } = bound.columns;
  const columns = {
    ...bound.columns,
    call_key: keyOf("lookup", call_key),
    intent_key: keyOf("lookup", intent_key),
    lookup_of: of.columns.call_key,
  };
  const call = { ...bound, columns, lookup, warnings: undefined };
  const purpose = { kind: "run", runBy: "gateway" } as const;
  // Its call has been counted against its own server's rate limit, and against no other's.
  const counted = server === of.server.name;
  const decision = await relay.calls.submit({ call, purpose, actor: "agent", bound: "on_arrival", counted });
  if (decision.kind !== "started") return "reasons" in decision ? refused(decision.reasons) : failed("is withheld");

  const { permit } = decision;
  const { execution, notAfter } = permit.dispatch;
  const isModern = target.catalog.era === "modern";
  const given = await target.connection.call(permit, {
    meta: metaToSend(call.caller.attributesJson),
    headers: isModern ? paramHeaders(target.definition, RawJson.trusted(argumentsJson)) : undefined,
    maySend: () => !relay.clock.mayHavePassed(notAfter) && isCurrent(target),
    timeout: Math.min(read.timeout ?? DEFAULT_TIMEOUT, call.server.timeout),
  });
  // The agent may read this outcome, so it has no digest of the answer, and does not tell an error from a value.
  const outcome = OUTCOME_OF[given.kind];
  const refusal = given.kind === "refused" ? given.refusal : undefined;
  await within(COMMIT_PATIENCE, relay.calls.recordOutcome(execution, { outcome, refusal }));

  const original = given.kind === "result" ? given.beforeRedaction?.() : undefined;
  if (needsInput(given, target.catalog.era) || taskIn(given, target.catalog.era, false))
    return failed("did not answer at once");
  const { reply, withheld } = await judged(relay, { peer, prepared: { ...prepared, call }, client: {}, permit }, given);
  if (withheld) return failed(`gave an answer that was withheld (${withheld.rejection})`);
  if (reply.kind !== "result" && reply.kind !== "error")
    return {
      ...failed(`gave no answer: ${reply.cause}`),
      argumentsJson,
      overLimit: reply.kind === "lost" && reply.overLimit,
    };
  if (reply.kind === "error" || reply.result.get("isError")?.isTrue)
    return { ...failed("answered with an error"), argumentsJson, callKey: call_key, errorText: errorTextOf(reply) };
  try {
    const valueOf = (result: RawJson) =>
      payloadOf(readJson(result.with({ _meta: undefined }).text, NESTING), "gateway");
    return {
      kind: "value",
      value: valueOf(reply.result),
      exact: original && valueOf(original),
      argumentsJson,
      callKey: call_key,
    };
  } catch (error) {
    if (!(error instanceof InvalidArguments)) throw error;
    return failed("gave an answer that is not strict JSON");
  }
}

function errorTextOf(reply: Extract<Reply, { kind: "result" | "error" }>): string | undefined {
  if (reply.kind === "error") return reply.error.get("message")?.asString();
  return (reply.result.get("content")?.items() ?? [])
    .flatMap((block) => block.get("text")?.asString() ?? [])
    .join("\n");
}
