/** Approvals and executions as the HTTP API and the command line show them. */
import * as z from "zod";
import { withoutState } from "../binding/digests.ts";
import type { Kernel } from "../core/kernel.ts";
import { needsPasskey, shownRequest } from "../features/shown-request.ts";
import {
  CERTIFICATE_VERSION,
  observedSchema,
  OUTCOMES,
  REFUSAL_STATUSES,
  RESOLUTIONS,
  type Certificate,
} from "../evidence/certificate.ts";
import { mayRead, readArguments, readsAll, saltFilter, THE_GATEWAY } from "../features/readers.ts";
import { unsealSession } from "../features/replay.ts";
import { readCertificate, readSaltedCertificate } from "../store/certificates.ts";
import { findApproval, type ApprovalRecord, type VoteRow } from "../store/read-approvals.ts";
import { findExecution, type ExecutionRecord } from "../store/read-executions.ts";
import { APPROVAL_STATUSES, type CallColumns, type Scope } from "../store/rows.ts";
import { stateView, viewState } from "./state-view.ts";
import { tallyVotes } from "./tally.ts";
import { unknownView, viewUnknown } from "./unknown-view.ts";

const instant = z.iso.datetime();

const vote = z.object({ approver: z.string(), note: z.string().nullable(), at: instant, certificate: z.string() });

const call = {
  id: z.uuid(),
  tenant_id: z.string(),
  principal_id: z.string(),
  server: z.string().describe("The server's configured name."),
  server_identity: z.string(),
  tool: z.string(),
  digests: z.object({ intent: z.string(), schema: z.string(), server: z.string(), context: z.string() }),
  erasure: z
    .object({ by: z.string(), at: instant, certificate: z.string() })
    .optional()
    .describe("An admin erased its arguments, result, state and notes. Its digests are those of its certificates."),
  withheld: z
    .literal(true)
    .optional()
    .describe(
      "This approver may not read the call. It has no arguments, state or context, and its digests are blinded.",
    ),
};

export const approvalView = z.object({
  ...call,
  status: z.enum(APPROVAL_STATUSES),
  arguments_json: z.string().nullable().describe("The exact text that will run. Null once it has been purged."),
  ...stateView.partial().shape,
  session_id: z.string().nullable(),
  attributes_json: z.string().nullable().describe("What else the context binds, such as the client's roots."),
  rule: z.string(),
  earlier_execution_id: z.uuid().nullable().describe("An earlier call with the same business key."),
  concerns: z.array(z.string()).describe("What to tell the approver: that call, or a budget that is spent."),
  undeclared_arguments: z
    .array(z.string())
    .describe("JSON pointers of up to 100 that the tool's schema does not list."),
  quorum: z.int(),
  require_passkey: z.boolean().describe("It is pending, and its rule takes only votes signed by a passkey."),
  votes: z.array(vote).describe("The votes that count."),
  uncounted_votes: z.array(vote).describe("Those that no longer do, as after a change of the people or the rules."),
  grant: z.string().nullable().describe("The content hash of the grant."),
  allowance_id: z.uuid().nullable().describe("The allowance that let it go. Nobody approved such a request."),
  closed_by: z.string().nullable().describe("Who denied or revoked it."),
  note: z.string().nullable().describe("The note of the denial or revocation."),
  denied_until: instant.nullable(),
  replaced_by: z.uuid().nullable().describe("The edited call that a person put in the place of this denied one."),
  execution_id: z.uuid().nullable(),
  created_at: instant,
  expires_at: instant,
});

export type ApprovalView = z.infer<typeof approvalView>;

export const executionView = z.object({
  ...call,
  arguments_json: z
    .string()
    .nullable()
    .optional()
    .describe("Of one that is read by its id: the exact text that was sent. Null once purged."),
  outcome: z.enum(["DISPATCHED", ...OUTCOMES]),
  refusal: z
    .object({
      http_status: z.literal(REFUSAL_STATUSES),
      retry_after_ms: z.int().optional(),
      scope: z.string().optional(),
    })
    .nullable()
    .describe("How the server turned the call away, and what it asked for."),
  resolution: z.enum(RESOLUTIONS).nullable(),
  resolved_by: z.string().nullable(),
  note: z.string().nullable(),
  late_outcome: z.enum(OUTCOMES).nullable().describe("What an answer that came after OUTCOME_UNKNOWN said."),
  labels: z.record(z.string(), z.string().nullable()).describe("What its rule recorded. Null: no result has given it."),
  contradicted: z.boolean().describe("A late answer contradicts the resolution that a person gave."),
  unknown: unknownView.optional().describe("For an approver who reads one unknown outcome by its id."),
  approval_id: z.uuid().nullable(),
  allowance_id: z.uuid().nullable().describe("The allowance that it ran under, with no approval."),
  observed: z.nullable(observedSchema).describe("It ran under mode: observe, and the rules would have done this."),
  request_id: z.uuid().nullable().describe("The request that was waiting when a rule or an allowance let it run."),
  renewed_as: z.uuid().nullable().describe("The request that was opened when a person approved it again."),
  repeatable: z.boolean(),
  run_by: z.enum(["gateway", "caller"]),
  certificates: z.array(z.string()).describe("Content hashes, oldest first."),
  dispatched_at: instant,
  ended_at: instant.nullable(),
});

export type ExecutionView = z.infer<typeof executionView>;

function viewCall(row: ApprovalRecord | ExecutionRecord): Pick<ApprovalView, Exclude<keyof typeof call, "withheld">> {
  const { id, tenant_id, principal_id, server, server_identity, tool, digests, erasure } = row;
  const names = { id, tenant_id, principal_id, server, server_identity, tool };
  return { ...names, digests: withoutState(digests), ...(erasure && { erasure }) };
}

/** A plain digest would let its reader test guesses. */
function asWithheld({ keyring }: Kernel, { tenant_id, digests }: CallColumns) {
  const blinded = keyring.blinder.digests({ version: CERTIFICATE_VERSION, tenant_id }, digests);
  return { withheld: true, digests: withoutState(blinded) } as const;
}

function viewVote({ approver, note, created_at, certificate_hash }: VoteRow): z.infer<typeof vote> {
  return {
    approver,
    note: note && Buffer.from(note, "hex").toString(),
    at: new Date(created_at).toISOString(),
    certificate: certificate_hash,
  };
}

export async function viewApproval(
  kernel: Kernel,
  approval: ApprovalRecord,
  isWithheld = false,
): Promise<ApprovalView> {
  const { quorum, counted, uncounted } = await tallyVotes(kernel, approval);
  const request = isWithheld ? undefined : shownRequest(kernel, approval);
  return {
    ...viewCall(approval),
    status: approval.status,
    arguments_json: request?.arguments_json ?? null,
    session_id: request?.session_id ?? null,
    attributes_json: request?.attributes_json ?? null,
    rule: approval.rule,
    earlier_execution_id: request?.earlier_execution_id ?? null,
    concerns: [...(request?.concerns ?? [])],
    undeclared_arguments: [...(request?.undeclared_arguments ?? [])],
    quorum,
    require_passkey: needsPasskey(kernel, approval),
    votes: counted.map(viewVote),
    uncounted_votes: uncounted.map(viewVote),
    grant: approval.grant_hash,
    allowance_id: approval.allowance_id,
    closed_by: approval.closed_by,
    note: approval.note?.toString() ?? null,
    denied_until: approval.denied_until?.toISOString() ?? null,
    replaced_by: approval.replaced_by,
    execution_id: approval.execution_id,
    created_at: approval.created_at.toISOString(),
    expires_at: approval.expires_at.toISOString(),
  };
}

/** The same for an agent. An approver gets its state too, or else nothing of what it holds. */
export async function viewApprovalIn(kernel: Kernel, scope: Scope, approval: ApprovalRecord): Promise<ApprovalView> {
  if (scope.principal !== undefined) return viewApproval(kernel, approval);
  if (!mayRead(kernel, scope.reader, approval))
    return { ...(await viewApproval(kernel, approval, true)), ...asWithheld(kernel, approval) };
  return { ...(await viewApproval(kernel, approval)), ...(await viewState(kernel, approval)) };
}

function viewExecution(execution: ExecutionRecord): ExecutionView {
  const { outcome, resolution, resolved_by, late_outcome, approval_id, repeatable, run_by } = execution;
  return {
    ...viewCall(execution),
    outcome,
    refusal: execution.refusal,
    resolution,
    resolved_by,
    note: execution.note?.toString() ?? null,
    late_outcome,
    labels: execution.labels ?? {},
    contradicted: late_outcome !== null && (late_outcome === "NOT_DISPATCHED") !== (resolution === "not_executed"),
    approval_id,
    allowance_id: execution.allowance_id ?? null,
    observed: execution.observed ?? null,
    request_id: execution.request_id ?? null,
    renewed_as: execution.renewed_as,
    repeatable,
    run_by,
    certificates: [...execution.certificates],
    dispatched_at: execution.dispatched_at.toISOString(),
    ended_at: execution.ended_at?.toISOString() ?? null,
  };
}

export async function findApprovalView(kernel: Kernel, scope: Scope, id: string): Promise<ApprovalView> {
  return viewApprovalIn(kernel, scope, await findApproval(kernel, scope, id));
}

/** To judge a page of executions, no more than this many bytes of their arguments are opened. */
const PAGE_BYTES = 8 * 1024 * 1024;

export async function viewExecutions(
  kernel: Kernel,
  scope: Scope,
  rows: readonly ExecutionRecord[],
): Promise<ExecutionView[]> {
  if (scope.principal !== undefined || readsAll(kernel, scope.reader)) return rows.map(viewExecution);
  const past = await readArguments(
    kernel,
    scope.tenant,
    scope.reader,
    rows.map(({ id }) => id),
    PAGE_BYTES,
  );
  return rows.map((row) => ({
    ...viewExecution(row),
    ...(past.get(row.id)?.withheld !== false && asWithheld(kernel, row)),
  }));
}

export async function findExecutionView(
  kernel: Kernel,
  scope: Scope,
  id: string,
  withArguments = false,
): Promise<ExecutionView> {
  const execution = await findExecution(kernel, scope, id);
  const isAgent = scope.principal !== undefined;
  // An agent finds only its own executions, and may read them all.
  const reader = isAgent ? THE_GATEWAY : scope.reader;
  const needsReading = withArguments || !readsAll(kernel, reader);
  const past = needsReading ? (await readArguments(kernel, scope.tenant, reader, [id])).get(id) : undefined;
  const isUnknown = execution.outcome === "OUTCOME_UNKNOWN" && !isAgent;
  return {
    ...viewExecution(execution),
    ...(past?.withheld && asWithheld(kernel, execution)),
    ...(withArguments && { arguments_json: past?.kept?.arguments_json ?? null }),
    ...(isUnknown && { unknown: (await viewUnknown(kernel, scope, [id])).get(id) }),
  };
}

/** A certificate's text. It has its salts if the scope may read its call. */
export async function readCertificateFor(kernel: Kernel, scope: Scope, hash: string): Promise<string | undefined> {
  const text = await readSaltedCertificate(kernel.database, scope, hash);
  if (text === undefined || scope.principal !== undefined) return text;
  const { content } = JSON.parse(text) as Certificate;
  const mayHaveSalts = await saltFilter(kernel, scope.tenant, scope.reader, [content]);
  return mayHaveSalts(content) ? text : readCertificate(kernel.database, scope, hash);
}

/** The session that an execution's call was made in, until that is purged. */
export async function readSession(kernel: Kernel, executionId: string): Promise<string | undefined> {
  const text = "select session_id from onceover.executions where id = $1";
  const [row] = await kernel.database.query<{ session_id: Buffer | null }>(text, [executionId]);
  return unsealSession(kernel, executionId, row?.session_id ?? null);
}
