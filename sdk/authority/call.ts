import { hash } from "node:crypto";
import { contextDigest, intentDigest, schemaDigest, serverDigest } from "../binding/digests.ts";
import { isJsonObject, type Json, type JsonObject } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import { InvalidArguments, messageOf } from "../errors.ts";
import { sha256 } from "../keys/sha256.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Reason } from "./decision.ts";

export interface BoundServer {
  readonly name: string;
  readonly identity: string;
  readonly digest: string;
  /** Milliseconds that a call may take. */
  readonly timeout: number;
}

export interface BoundTool {
  /** The upstream's own name for it. */
  readonly name: string;
  readonly digest: string;
  readonly annotations: JsonObject;
  readonly annotationsJson: string;
}

/** Who a call is made for. `attributesJson` is a JSON object. */
export interface Caller {
  readonly tenantId: string;
  readonly principalId: string;
  readonly sessionId: string | null;
  readonly attributesJson: string;
}

/** A call that has been read strictly and bound. Only `bindCall` makes one. */
export interface Call {
  readonly server: BoundServer;
  readonly tool: BoundTool;
  readonly caller: Caller;
  readonly argumentsJson: string;
  readonly args: JsonObject;
  readonly actsFor: ActsFor | undefined;
  readonly columns: CallColumns;
  /** Why its tool is withheld from this caller. With any, the call is blocked whatever the rules say. */
  readonly objections?: readonly Reason[];
  /** Why nobody should be asked to approve these arguments, if there is a reason. */
  readonly vet?: () => Reason | undefined;
}

/** `origin` is null for a tool that the caller runs. */
export function bindServer(server: Omit<BoundServer, "digest">, origin: string | null): BoundServer {
  const { name, identity, timeout } = server;
  return { name, identity, timeout, digest: serverDigest(identity, origin, sha256) };
}

/** `annotationsJson` is what rules may rely on, so it is empty for a schema that the caller supplied. */
export function bindTool(name: string, schema: Json, annotationsJson = "{}"): BoundTool {
  const annotations = readObject(annotationsJson, "annotations");
  return { name: checkName(name, "tool"), digest: schemaDigest(schema, sha256), annotations, annotationsJson };
}

const MAX_SESSION = 4096;

/** Throws InvalidArguments. */
export function bindCall(server: BoundServer, tool: BoundTool, caller: Caller, json: string, nesting: number): Call {
  const args = readObject(json, "arguments", nesting);
  if ((caller.sessionId?.length ?? 0) > MAX_SESSION) {
    throw new InvalidArguments(`the session id is longer than ${MAX_SESSION} characters`);
  }
  const { context, actsFor } = bindCaller(caller, nesting);
  const digests = {
    intent: intentDigest(tool.name, args, sha256),
    schema: tool.digest,
    server: server.digest,
    context,
  };
  const columns = {
    tenant_id: caller.tenantId,
    principal_id: caller.principalId,
    server: server.name,
    server_identity: server.identity,
    tool: tool.name,
    digests,
    call_key: keyOf(digests.intent, digests.schema, digests.server, digests.context),
    intent_key: keyOf(caller.tenantId, server.identity, digests.intent),
    person_key: actsFor && keyOf(actsFor.person),
  };
  return { server, tool, caller, argumentsJson: json, args, actsFor, columns };
}

const REMEMBERED = { callers: 1000, characters: 1000 };
const boundCallers = new Map<string, { readonly context: string; readonly actsFor: ActsFor | undefined }>();

/** An agent makes many calls in one context. */
function bindCaller(caller: Caller, nesting: number): { context: string; actsFor: ActsFor | undefined } {
  const { tenantId, principalId, sessionId, attributesJson } = caller;
  const key = JSON.stringify([tenantId, principalId, sessionId, attributesJson, nesting]);
  const known = boundCallers.get(key);
  if (known) return known;
  const attributes = readObject(attributesJson, "attributes", nesting);
  const context = contextDigest({ tenantId, principalId, sessionId, attributes }, sha256);
  const bound = { context, actsFor: actsForIn(attributes) };
  if (boundCallers.size >= REMEMBERED.callers) boundCallers.clear();
  if (key.length <= REMEMBERED.characters) boundCallers.set(key, bound);
  return bound;
}

/** The attribute that names the person behind a call. A gateway sets it from the credential, and lets no agent do so. */
export const ON_BEHALF_OF = "on_behalf_of";

/** Likewise, the name of that person's own account at the server, and its id where that is not its name. */
export const ACCOUNT = "upstream_account";
export const ACCOUNT_ID = "upstream_account_id";

export interface ActsFor {
  readonly person: string;
  readonly account: string | undefined;
}

export function actsForIn({ [ON_BEHALF_OF]: person, [ACCOUNT]: account }: JsonObject): ActsFor | undefined {
  if (typeof person !== "string" || person === "") return undefined;
  return { person, account: typeof account === "string" ? account : undefined };
}

/** A short, fixed-length stand-in for its parts, fit for an index. */
export function keyOf(...parts: string[]): string {
  return hash("sha256", JSON.stringify(parts), "base64url");
}

const MAX_NAME = 512;

/** Names are stored as text and signed into certificates, so they are short and hold no control character. */
export function checkName(name: unknown, what: string): string {
  if (typeof name !== "string" || name === "" || name.length > MAX_NAME || /[\p{Cc}\p{Cs}]/u.test(name)) {
    throw new InvalidArguments(`${what} must be a text of 1 to ${MAX_NAME} characters, with no control character`);
  }
  return name;
}

function readObject(json: string, what: string, nesting?: number): JsonObject {
  let value: Json;
  try {
    value = readJson(json, nesting);
  } catch (error) {
    throw new InvalidArguments(`${what}: ${messageOf(error)}`);
  }
  if (!isJsonObject(value)) throw new InvalidArguments(`${what} must be a JSON object`);
  return value;
}
