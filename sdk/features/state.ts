/** Reading the state that a call's rules ask for, and binding it to the call. */
import { digestOf } from "../binding/canonical.ts";
import { isJsonArray, isJsonObject, type Json } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import type { BoundCall } from "../core/call.ts";
import { govern, type Governed } from "../core/govern.ts";
import type { Kernel } from "../core/kernel.ts";
import { ruleOn } from "../core/ruling.ts";
import { instant } from "../core/sign.ts";
import { NOTHING_KNOWN } from "../core/snapshot.ts";
import type { Submission } from "../core/submission.ts";
import { exactText } from "../json/exact-text.ts";
import { sha256 } from "../keys/sha256.ts";
import type { BoundLookup, BoundState, Reading, StateSource } from "../policy/bound-state.ts";
import { stateUnavailable, type Reason } from "../policy/reasons.ts";
import { keepFields, type Lookup } from "../policy/state.ts";
import { mayRun } from "../policy/verdict.ts";

/** In characters. A longer text is bound by its hash, and is not shown. */
const MAX_TEXT = 256 * 1024;
/** In characters, for one value after that. */
const MAX_VALUE = 1024 * 1024;
/** An empty object, or a list of them. */
const NO_FIELDS = /^\[?\{\}(?:,\{\})*\]?$/;

export type Decided = Exclude<Governed, { kind: "read_state" }>;

/** `govern`, with the state read whenever it asks. `call` is the one that was decided on, with its state. */
export async function governWithState(kernel: Kernel, given: Submission): Promise<Decided & { call: BoundCall }> {
  const { call: asked } = given;
  // What an earlier submission read is old by now.
  let submission = asked.stateSource ? { ...given, call: await withGivenState(kernel, asked) } : given;
  for (;;) {
    const { call } = submission;
    const governed = await govern(kernel, submission);
    if (governed.kind !== "read_state") return { call, ...governed };
    const read = await readState(kernel, call);
    if ("code" in read) {
      const { approval } = governed.snapshot;
      const snapshot = { ...NOTHING_KNOWN, approval };
      // Where the arguments are at fault, that is the more useful thing to be told.
      return {
        kind: "blocked",
        reasons: [kernel.checks.beforeAsking(call) ?? read],
        ruling: ruleOn(kernel, call),
        snapshot,
        call,
      };
    }
    submission = { ...governed.next, call: read };
  }
}

/** A caller's own state is bound even under a rule that names none, since the caller counts on that. */
async function withGivenState(kernel: Kernel, call: BoundCall): Promise<BoundCall> {
  const bare = call.state || call.columns.digests.state ? withState(call, undefined, undefined) : call;
  if (!call.stateSource?.given || ruleOn(kernel, bare).verdict.unread) return bare;
  const read = await readState(kernel, bare);
  return "code" in read ? { ...bare, withheld: [...(bare.withheld ?? []), read] } : read;
}

/** The call with all the state that its rules need, read now. */
export async function readState(kernel: Kernel, given: BoundCall): Promise<BoundCall | Reason> {
  const { stateSource: source = {} } = given;
  const readings: Record<string, Reading> = {};
  const exact = new Map<string, Json>();

  for (let lastAsked: readonly Lookup[] | undefined; ;) {
    const { verdict } = ruleOn(kernel, withState(given, { readings, bound: [] }, undefined));
    const offered = Object.keys(source.given ?? {}).map((name): Lookup => ({ name, key: JSON.stringify(name) }));
    // A call that the state has led to a refusal keeps that state, so that its BLOCK shows it and its approval ends.
    const wanted = verdict.state ?? (mayRun(verdict) ? undefined : lastAsked) ?? offered;
    lastAsked = wanted;
    const unread = verdict.unread ?? wanted.filter(({ key }) => !exact.has(key));
    if (unread.length === 0) {
      const values = Object.fromEntries(wanted.map(({ name, key }) => [name, exact.get(key) ?? null]));
      const digest = wanted.length > 0 ? digestOf({ kind: "state", state: values }, sha256) : undefined;
      return withState(given, { readings, bound: wanted.map(boundLookup) }, digest);
    }
    const results = await Promise.all(
      unread.map(async (lookup) => ({ lookup, found: await readOne(kernel, source, lookup, verdict.rule) })),
    );
    for (const { lookup, found } of results) {
      if ("code" in found) return found;
      readings[lookup.key] = found.reading;
      exact.set(lookup.key, found.exact);
    }
  }
}

async function readOne(
  { clock }: Kernel,
  { given = {}, lookUp }: StateSource,
  lookup: Lookup,
  rule: string,
): Promise<{ reading: Reading; exact: Json } | Reason> {
  const { name, tool, fields } = lookup;
  const read_at = instant(clock.now());
  if (tool === undefined && !Object.hasOwn(given, name))
    return stateUnavailable(name, "it has to come from the caller, which gave none");
  const found =
    tool === undefined
      ? { value: given[name] as Json, exact: undefined, argumentsJson: null }
      : await lookUp?.({ ...lookup, tool }, rule);
  if (!found) return stateUnavailable(name, `there is no way to call ${tool} for this caller`);
  if ("code" in found) return found;

  const value = withTextsHashed(keepFields(found.value, fields));
  const exact = found.exact === undefined ? value : withTextsHashed(keepFields(found.exact, fields));
  const json = exactText(value);
  if (fields && NO_FIELDS.test(json)) return stateUnavailable(name, "the answer has none of the listed fields");
  if (json.length > MAX_VALUE) return stateUnavailable(name, "its value is over 1 MiB: list fewer fields");
  const isRedacted = exact !== value && exactText(exact) !== json;
  return {
    exact,
    reading: { json, arguments_json: found.argumentsJson, read_at, ...(isRedacted && { redacted: true }) },
  };
}

/** Whether nobody could read this text: it is very long, or was decoded from bytes that are no text. */
export function isLargeOrBinary(text: string): boolean {
  return text.length > MAX_TEXT || text.includes("\0") || text.includes("\uFFFD");
}

function withTextsHashed(value: Json): Json {
  if (isJsonArray(value)) return value.map(withTextsHashed);
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, withTextsHashed(member)]));
  const isHashed = typeof value === "string" && (value.length > MAX_TEXT || value.includes("\0"));
  return isHashed ? { sha256: sha256(value), characters: value.length } : value;
}

function boundLookup({ name, key, tool, diff, effect, chat = false }: Lookup): BoundLookup {
  return { name, key, tool: tool ?? null, diff: diff ?? null, effect, chat };
}

export function withState(call: BoundCall, state: BoundState | undefined, digest: string | undefined): BoundCall {
  const { state: _old, ...four } = call.columns.digests;
  const digests = digest === undefined ? four : { ...four, state: digest };
  return { ...call, state, columns: { ...call.columns, digests } };
}

/** What a caller said of the state when it asked. Undefined if it said nothing. */
export function givenIn(state: BoundState | undefined): StateSource["given"] {
  const said = (state?.bound ?? []).filter(({ tool }) => tool === null);
  const entries = said.map(
    ({ name, key }) => [name, readJson(state?.readings[key]?.json ?? "null", Infinity)] as const,
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
