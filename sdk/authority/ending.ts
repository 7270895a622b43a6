/** What outcomes and resolutions have in common: how an execution's end is certified, and how its answer is kept. */
import { resultDigest } from "../binding/digests.ts";
import type { ContentOf, Outcome } from "../evidence/certificate.ts";
import type { RejectionKind } from "../evidence/rejection-kinds.ts";
import { sha256 } from "../keys/sha256.ts";
import type { Execution } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import { header, subject } from "./certify.ts";
import { labelsAtEnd } from "./labels.ts";

/** What the tool said: a result, or a JSON-RPC error. `json` is the text that the caller is given. */
export type ToolAnswer =
  | { readonly kind: "result" | "error"; readonly json: string; readonly redacted?: true | undefined }
  | Withheld;

/** What stands in for an answer that may not be believed. `detail` is for operators, and never for the caller. */
export interface Withheld {
  readonly kind: "withheld";
  readonly json: string;
  readonly rejection: RejectionKind;
  readonly detail: string;
}

export interface Report {
  readonly outcome: Outcome;
  readonly answer?: ToolAnswer | undefined;
  /** For a caller who keeps the result to itself. */
  readonly resultDigest?: string | undefined;
}

export function aboutExecution(
  authority: Authority,
  execution: Execution,
  { answer, resultDigest: given }: Omit<Report, "outcome">,
): Omit<ContentOf<"mcp_outcome">, "kind" | "outcome" | "reported_by"> {
  return {
    decision: execution.decision_hash,
    ...header(authority, execution.tenant_id),
    result_digest: answer ? resultDigest(answer.json, sha256) : (given ?? null),
    ...(answer?.kind === "withheld" && { withheld: answer.rejection }),
    ...(answer?.kind !== "withheld" && answer?.redacted && { redacted: true }),
    ...labelsAtEnd(authority, execution, answer),
    mcp: { approval_id: execution.approval_id, execution_id: execution.id, ...subject(execution) },
  };
}

/** The label ties stored text to its execution and its call, so that nobody can be handed another call's. */
export function labelOf(what: "result" | "interim", execution: Pick<Execution, "id" | "call_key">): string {
  return `${what} ${execution.id} ${execution.call_key}`;
}

export function sessionLabel(executionId: string): string {
  return `session ${executionId}`;
}

/** Whether anyone but its first caller may come for the result. */
export function isOwed({ repeatable, approval_id, request_id, idempotency_key }: Execution): boolean {
  return !repeatable || approval_id !== null || Boolean(request_id) || idempotency_key !== null;
}

/** An answer is stored only where some later caller could be owed it, or an operator may ask why it was withheld. */
export function sealAnswer(authority: Authority, execution: Execution, answer: ToolAnswer | undefined): Buffer | null {
  if (!answer || !(isOwed(execution) || answer.kind === "withheld") || execution.run_by === "caller") return null;
  return keepAnswer(authority, execution, answer);
}

export function keepAnswer(authority: Authority, execution: Execution, answer: ToolAnswer): Buffer {
  const text = answer.kind === "withheld" ? JSON.stringify(answer) : answer.json;
  return authority.keyring.vault.seal(labelOf("result", execution), `${answer.kind} ${text}`);
}

export function openAnswer(authority: Authority, execution: Execution, sealed: Buffer | null): ToolAnswer | undefined {
  const text = authority.keyring.vault.open(labelOf("result", execution), sealed);
  if (text === undefined) return undefined;
  if (text.startsWith("withheld ")) return JSON.parse(text.slice("withheld ".length)) as Withheld;
  const kind = text.startsWith("error ") ? "error" : "result";
  return { kind, json: text.slice(kind.length + 1) };
}
