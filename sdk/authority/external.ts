/** Calls that the caller runs itself, whether it embeds the authority or asks a gateway over HTTP. */
import { readJson } from "../binding/read-json.ts";
import { InvalidArguments } from "../errors.ts";
import type { Certificate } from "../evidence/certificate.ts";
import type { ReasonCode } from "../evidence/reason-codes.ts";
import type { Authority } from "./authority.ts";
import { refuse } from "./block.ts";
import { bindCall, bindServer, bindTool, type BoundServer, type Call, type Caller } from "./call.ts";
import type { Allowed, Stopped } from "./decision.ts";
import { govern } from "./govern.ts";

export interface ExternalCall {
  /** A server's name or identity. */
  readonly server: string;
  readonly tool: string;
  readonly argumentsJson: string;
  readonly schemaJson: string;
  readonly caller: Caller;
}

/** A decision as the HTTP API gives it. */
export interface DecisionView {
  readonly allowed: boolean;
  readonly action: "ALLOW" | "BLOCK";
  readonly reason_codes: readonly ReasonCode[];
  readonly message: string;
  /** With `rate_limited`: when the same call could pass. */
  readonly retry_after_ms?: number | undefined;
  readonly approval_id: string | null;
  readonly execution_id: string | null;
  readonly certificate: Certificate<"mcp_execution">;
}

/** `server` is undefined when the caller has no such server to run tools on. */
export async function bindExternal(
  authority: Authority,
  server: Omit<BoundServer, "digest"> | undefined,
  { server: named, tool, argumentsJson, schemaJson, caller }: ExternalCall,
): Promise<Call | Stopped> {
  const attempt = { ...caller, server: server?.identity ?? named, serverName: server?.name, tool };
  if (!server) {
    const message = "No server of type external has that name or identity.";
    return refuse(authority, attempt, [{ code: "unknown_server", message }]);
  }
  const { nesting } = authority.rulebook;
  try {
    const bound = bindTool(tool, readJson(schemaJson, nesting));
    return bindCall(bindServer(server, null), bound, caller, argumentsJson, nesting);
  } catch (error) {
    if (!(error instanceof InvalidArguments)) throw error;
    return refuse(authority, attempt, [{ code: "invalid_arguments", message: error.message }]);
  }
}

export async function governExternal(
  authority: Authority,
  call: Call | Stopped,
  approvalId: string | undefined,
  idempotencyKey: string | undefined,
): Promise<DecisionView> {
  if ("kind" in call) return viewDecision(call);
  const approval = approvalId === undefined ? undefined : ({ id: approvalId, claim: "named" } as const);
  const decision = await govern(authority, call, { runBy: "caller", approval, idempotencyKey });
  if (decision.kind === "joined") throw new Error("a call that its caller runs has no result to share");
  return viewDecision(decision);
}

export function viewDecision(decision: Allowed | Stopped): DecisionView {
  const { certificate } = decision;
  if (decision.kind === "allowed") {
    const { id: execution_id, approval_id } = decision.execution;
    return { allowed: true, action: "ALLOW", reason_codes: [], message: "", approval_id, execution_id, certificate };
  }
  return {
    allowed: false,
    action: "BLOCK",
    reason_codes: decision.reasons.map(({ code }) => code),
    message: decision.reasons.map(({ message }) => message).join(" "),
    retry_after_ms: decision.reasons[0]?.retryAfter,
    approval_id: decision.approvalId,
    execution_id: null,
    certificate,
  };
}
