import type { ApprovalRow } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import { bindCall, type Call } from "./call.ts";
import { openRequest, readStored, type StoredRequest } from "./stored-request.ts";

/** A request's call as it was bound. Undefined once it is purged, or if it was altered. */
export function storedCall(authority: Authority, approval: ApprovalRow): Call | undefined {
  const request = openRequest(authority, approval);
  return request && bindStored(authority, approval, request);
}

/** Nothing is dispatched from this, so no timeout applies. A caller's return binds it afresh, and compares the digests. */
export function bindStored(
  authority: Authority,
  approval: ApprovalRow,
  request: StoredRequest,
  editedJson?: string,
): Call {
  const { tenant_id: tenantId, principal_id: principalId, digests } = approval;
  const { annotations_json: annotationsJson, attributes_json: attributesJson, session_id: sessionId } = request;
  return bindCall(
    { name: approval.server, identity: approval.server_identity, digest: digests.server, timeout: 0 },
    { name: approval.tool, digest: digests.schema, annotations: readStored(annotationsJson), annotationsJson },
    { tenantId, principalId, sessionId, attributesJson },
    editedJson ?? request.arguments_json,
    editedJson === undefined ? Infinity : authority.rulebook.nesting,
  );
}
