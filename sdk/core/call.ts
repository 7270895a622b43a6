/** From the text of a call to a BoundCall: read strictly, with the four digests that an approval is tied to. */
import { hash } from "node:crypto";
import { kindOf } from "../binding/call-kind.ts";
import { contextDigest, intentDigest, schemaDigest, serverDigest } from "../binding/digests.ts";
import { isJsonObject, type Json, type JsonObject } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import { checkName } from "../check-name.ts";
import { InvalidArguments, messageOf } from "../errors.ts";
import { sha256 } from "../keys/sha256.ts";
import { actsForIn, type ActsFor } from "../policy/acts-for.ts";
import { argumentNamesOf, CASE_CLASH, type ArgumentNames } from "../policy/argument-names.ts";
import type { BoundState, StateSource } from "../policy/bound-state.ts";
import type { ReportedDisk } from "../policy/reported-disk.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Reason } from "../policy/reasons.ts";

export interface BoundServer {
  readonly name: string;
  readonly identity: string;
  readonly digest: string;
  /** Milliseconds that a call may take. */
  readonly timeout: number;
}

export interface BoundTool {
  /** The server's own name for it. A resource or a prompt stands in a tool's place, under its `recordedName`. */
  readonly name: string;
  readonly digest: string;
  readonly annotations: JsonObject;
  readonly annotationsJson: string;
  readonly inputSchema?: Json | undefined;
}

/** Who a call is made for. `attributesJson` is a JSON object. */
export interface Caller {
  readonly tenantId: string;
  readonly principalId: string;
  readonly sessionId: string | null;
  readonly attributesJson: string;
  /** A hook's word on the disk that the call acts on. It is in no digest, so an allowance covers calls on other files. */
  readonly disk?: ReportedDisk | undefined;
}

/** What a front door found out about a call. Each of these can only stand in its way. */
export interface Findings {
  /** Why its tool is withheld from this caller. */
  readonly withheld?: readonly Reason[] | undefined;
  /** Why it cannot be sent just now. It can still be put to a person. */
  readonly unsendable?: Reason | undefined;
  readonly contractBreach?: Reason | undefined;
  /** With any, a person is asked and shown them, whatever a rule or an allowance says. They quote no value. */
  readonly warnings?: readonly string[] | undefined;
  /** The input schema is the server's own, so nobody is asked about arguments that do not fit it. */
  readonly schemaIsPinned?: boolean | undefined;
}

declare const BOUND: unique symbol;

/** Each comes from `bindCall`, so its digests are those of its text. A copy adds only findings and state. */
export interface BoundCall extends Findings {
  readonly [BOUND]: true;
  readonly server: BoundServer;
  readonly tool: BoundTool;
  readonly caller: Caller;
  readonly argumentsJson: string;
  readonly args: JsonObject;
  readonly names: ArgumentNames;
  readonly actsFor: ActsFor | undefined;
  readonly columns: CallColumns;
  /** What was read for its rules, which `columns.digests.state` covers. `features/state.ts` fills both from the source. */
  readonly state?: BoundState | undefined;
  readonly stateSource?: StateSource | undefined;
  /** What its rule's `confirm` found before the start, as text to be kept with the execution. */
  readonly confirmation?: string | undefined;
  /** It is a read that the gateway makes for this rule, and needs no rule of its own. */
  readonly lookup?: { readonly rule: string; readonly name: string };
}

/** `origin` is null for a tool that the caller runs. */
export function bindServer(
  { name, identity, timeout }: Omit<BoundServer, "digest">,
  origin: string | null,
): BoundServer {
  return { name, identity, timeout, digest: serverDigest(identity, origin, sha256) };
}

/** Rules may rely on `annotationsJson`, so it is empty for a schema that the caller supplied. */
export function bindTool(name: string, schema: Json, annotationsJson = "{}"): BoundTool {
  const kind = kindOf(checkName(name, "tool"));
  if (kind !== "tool") throw new InvalidArguments(`no tool can be named "${name}", which stands for a ${kind}`);
  return {
    name,
    digest: schemaDigest(schema, sha256),
    annotations: readObject(annotationsJson, "annotations"),
    annotationsJson,
    // A caller of the SDK may give a whole definition, or just its input schema.
    inputSchema: (isJsonObject(schema) ? schema.inputSchema : undefined) ?? schema,
  };
}

const MAX_SESSION = 4096;

/** Throws InvalidArguments. */
export function bindCall(
  server: BoundServer,
  tool: BoundTool,
  caller: Caller,
  json: string,
  nesting: number,
): BoundCall {
  const args = readObject(json, "arguments", nesting);
  const names = argumentNamesOf(args, tool.inputSchema);
  if (names.hasCaseClash) throw new InvalidArguments(`arguments: ${CASE_CLASH}`);
  const { tenantId, principalId, sessionId } = caller;
  if ((sessionId?.length ?? 0) > MAX_SESSION) {
    throw new InvalidArguments(`the session id is longer than ${MAX_SESSION} characters`);
  }
  const attributes = readObject(caller.attributesJson, "attributes", nesting);
  const actsFor = actsForIn(attributes);
  const digests = {
    intent: intentDigest(tool.name, args, sha256),
    schema: tool.digest,
    server: server.digest,
    context: contextDigest({ tenantId, principalId, sessionId, attributes }, sha256),
  };
  const columns = {
    tenant_id: tenantId,
    principal_id: principalId,
    server: server.name,
    server_identity: server.identity,
    tool: tool.name,
    digests,
    call_key: keyOf(digests.intent, digests.schema, digests.server, digests.context),
    intent_key: keyOf(tenantId, server.identity, digests.intent),
    person_key: actsFor && keyOf(actsFor.person),
  };
  return { server, tool, caller, argumentsJson: json, args, names, actsFor, columns } as BoundCall;
}

/** That text, if it is this call's arguments, however they are spelled. */
export function sameIntent(call: BoundCall, json: string | undefined): string | undefined {
  if (json === undefined || json === call.argumentsJson) return json;
  return intentDigest(call.tool.name, readStored(json), sha256) === call.columns.digests.intent ? json : undefined;
}

/** A short, fixed-length stand-in for its parts, fit for an index. */
export function keyOf(...parts: string[]): string {
  return hash("sha256", JSON.stringify(parts), "base64url");
}

/** A caller's key as it is stored. People who share an agent's name do not share keys. */
export function idempotencyKeyOf({ columns }: BoundCall, key: string | undefined): string | null {
  return key === undefined ? null : keyOf(columns.tenant_id, columns.principal_id, key) + (columns.person_key ?? "");
}

/** Throws InvalidArguments, which names the text as `what`. */
export function readObject(json: string, what: string, nesting?: number): JsonObject {
  let value: Json;
  try {
    value = readJson(json, nesting);
  } catch (error) {
    throw new InvalidArguments(`${what}: ${messageOf(error)}`);
  }
  if (!isJsonObject(value)) throw new InvalidArguments(`${what} must be a JSON object`);
  return value;
}

/** Reads an object that was checked against the limits when it came in. */
export function readStored(json: string): JsonObject {
  return readJson(json, Infinity) as JsonObject;
}
