/** The call as it is kept for its approvers and for its one execution: the exact text, encrypted. */
import { intentDigest } from "../binding/digests.ts";
import type { JsonObject } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import { sha256 } from "../keys/sha256.ts";
import type { ApprovalRow } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import type { Call } from "./call.ts";

/** Why a call that has a business key or a budget is put to a person. */
export interface Concerns {
  readonly earlier_execution_id: string | null;
  /** All that is known of that execution says that it did not run. */
  readonly earlier_did_not_run: boolean;
  readonly over_budget: boolean;
  readonly concerns: readonly string[];
}

export interface StoredRequest extends Partial<Concerns> {
  readonly arguments_json: string;
  readonly session_id: string | null;
  readonly attributes_json: string;
  readonly annotations_json: string;
}

type Owner = Omit<ApprovalRow, "rule" | "quorum" | "status" | "version" | "created_at" | "expires_at" | Decided>;
type Decided = "grant_hash" | "closed_by" | "note" | "denied_until" | "replaced_by" | "allowance_id";

/** The label names all that an approver is shown of the row, so that editing any of it leaves the request unreadable. */
function label({
  id,
  tenant_id,
  principal_id,
  server,
  server_identity,
  tool,
  digests,
}: Omit<Owner, "request">): string {
  const { intent, schema, server: landing, context } = digests;
  const parts = [id, tenant_id, principal_id, server, server_identity, tool, intent, schema, landing, context];
  return `request ${JSON.stringify(parts)}`;
}

export function sealRequest(authority: Authority, id: string, call: Call, concerns?: Concerns): Buffer {
  const request: StoredRequest = {
    arguments_json: call.argumentsJson,
    ...concerns,
    session_id: call.caller.sessionId,
    attributes_json: call.caller.attributesJson,
    annotations_json: call.tool.annotationsJson,
  };
  return authority.keyring.vault.seal(label({ id, ...call.columns }), JSON.stringify(request));
}

/** Undefined when the request has been purged, or when it or its row was altered. */
export function openRequest(authority: Authority, approval: Owner): StoredRequest | undefined {
  const text = authority.keyring.vault.open(label(approval), approval.request);
  return text === undefined ? undefined : (JSON.parse(text) as StoredRequest);
}

/** Reads an object that was already checked against the limits when it was stored. */
export function readStored(json: string): JsonObject {
  return readJson(json, Infinity) as JsonObject;
}

/** The approved text of this call's arguments. It may be spelled differently from the caller's, and means the same. */
export function approvedText(authority: Authority, approval: Owner, call: Call): string | undefined {
  const text = openRequest(authority, approval)?.arguments_json;
  if (text === undefined || text === call.argumentsJson) return text;
  return intentDigest(call.tool.name, readStored(text), sha256) === call.columns.digests.intent ? text : undefined;
}
