/** All that is on record about one call, found by the id of its approval or of its execution. */
import type { Approver, Kernel } from "../core/kernel.ts";
import type { StoredRequest } from "../core/request.ts";
import { shownRequest } from "../features/shown-request.ts";
import { NotFound } from "../errors.ts";
import type { Certificate } from "../evidence/certificate.ts";
import { unsealTried } from "../features/blocks.ts";
import { mayRead, readArguments } from "../features/readers.ts";
import { unsealAnswer } from "../features/replay.ts";
import { timeOfId } from "../id-times.ts";
import { readCertificate } from "../store/certificates.ts";
import { readAllowance } from "../store/read-allowances.ts";
import { readApproval, type ApprovalRecord } from "../store/read-approvals.ts";
import { readExecution, type ExecutionRecord } from "../store/read-executions.ts";
import { inScope } from "../store/rows.ts";
import { viewAllowance, type AllowanceView } from "./allowance-view.ts";
import { readLookups } from "./lookups.ts";
import { tallyVotes, type Tally } from "./tally.ts";
import { readTrail } from "./trail.ts";
import { viewUnknown, type UnknownView } from "./unknown-view.ts";

export interface Entry extends Certificate {
  /** The stored text. */
  readonly text: string;
}

export interface Story {
  readonly call: ApprovalRecord | ExecutionRecord;
  readonly approval: ApprovalRecord | undefined;
  readonly tally: Tally | undefined;
  readonly execution: ExecutionRecord | undefined;
  readonly unknown: UnknownView | undefined;
  /** The one that let it go, with no approval. */
  readonly allowance: AllowanceView | undefined;
  /** The request whose place this one took, when a person edited it. */
  readonly original: ApprovalRecord | undefined;
  /** The approver may not read this call. The story then has no request, and nothing else that is sealed. */
  readonly withheld: boolean;
  /** Undefined once the arguments are purged. */
  readonly request: StoredRequest | undefined;
  /** Why an output contract withheld its answer, until that is purged. */
  readonly withheldBecause: string | undefined;
  readonly entries: readonly Entry[];
  readonly omitted: number;
  /** By the hash of their BLOCK, the other arguments that were tried under the approval. */
  readonly tried: ReadonlyMap<string, string | undefined>;
}

const EDITED = "select id from onceover.approvals where replaced_by = $1 order by decided_at limit 1";
const TRIED = "select content_hash, request from onceover.blocks where approval_id = $1 and request is not null";

export async function readStory(kernel: Kernel, approver: Approver, id: string): Promise<Story> {
  const { tenant } = approver;
  const { database } = kernel;
  let approval = await readApproval(database, { tenant }, id);
  const execution = await readExecution(database, approval ? (approval.execution_id ?? "") : id);
  approval ??= await readApproval(database, { tenant }, execution?.approval_id ?? execution?.request_id ?? "");
  const call = approval ?? execution;
  if (!call || !inScope(call, { tenant })) throw new NotFound("call_not_found", "there is no call with that id");
  const { texts, omitted } = await readTrail(database, tenant, approval?.id ?? null, execution?.id ?? null);
  const past = approval ? undefined : (await readArguments(kernel, tenant, approver, [call.id])).get(call.id);
  const withheld = approval ? !mayRead(kernel, approver, approval) : past?.withheld !== false;
  const request = approval && !withheld ? shownRequest(kernel, approval) : past?.kept;
  const sealed =
    approval && !withheld ? await database.query<{ content_hash: string; request: Buffer }>(TRIED, [approval.id]) : [];
  const tried = new Map(sealed.map((row) => [row.content_hash, unsealTried(kernel, row.content_hash, row.request)]));
  const answer = execution && !withheld ? await unsealAnswer(kernel, execution, execution.result) : undefined;
  const withheldBecause = answer?.kind === "withheld" ? answer.detail : undefined;
  const given = await readAllowance(database, tenant, call.allowance_id ?? "");
  const allowance = given && viewAllowance(kernel, approver, given);
  const [edited] = approval ? await database.query<{ id: string }>(EDITED, [approval.id]) : [];
  const original = await readApproval(database, { tenant }, edited?.id ?? "");
  const before = original ? (await readTrail(database, tenant, original.id, null)).texts : [];
  const lookups = await readLookups(database, call.call_key, call.id, endOf(approval, execution, texts));
  // The call from which an allowance was given has its certificate already.
  const cited = given?.certificate && !texts.includes(given.certificate) ? [given.certificate] : [];
  const entries = withEntries(texts.map(entryOf), [
    ...before,
    ...cited,
    ...lookups,
    ...(await erasureOf(kernel, call)),
  ]);
  const tally = approval && (await tallyVotes(kernel, approval));
  const unknown =
    execution?.outcome === "OUTCOME_UNKNOWN" && !withheld
      ? (await viewUnknown(kernel, { tenant, reader: approver }, [execution.id])).get(execution.id)
      : undefined;
  return {
    call,
    approval,
    tally,
    execution,
    unknown,
    allowance,
    original,
    withheld,
    request,
    withheldBecause,
    entries,
    omitted,
    tried,
  };
}

/** The text of the certificate that says who erased the call, if anyone did. */
export async function erasureOf(
  { database }: Kernel,
  { tenant_id: tenant, erasure }: Pick<ApprovalRecord, "tenant_id" | "erasure">,
): Promise<string[]> {
  const text = erasure && (await readCertificate(database, { tenant }, erasure.certificate));
  return text ? [text] : [];
}

/** After this, no read was made for the call. Undefined while one may be. */
function endOf(
  approval: ApprovalRecord | undefined,
  execution: ExecutionRecord | undefined,
  texts: readonly string[],
): Date | undefined {
  if (execution && execution.outcome !== "OUTCOME_UNKNOWN") return timeOfId(execution.id);
  if (execution ? execution.resolution === null : ["pending", "approved", "allowed"].includes(approval?.status ?? ""))
    return undefined;
  const ending = texts.map(entryOf).findLast(({ content }) => content.kind !== "mcp_execution");
  return approval?.status === "expired" || !ending ? approval?.expires_at : new Date(ending.content.issued_at);
}

/** Puts more certificates among a call's own, which keep their order, by the time at which each was issued. */
export function withEntries(own: readonly Entry[], texts: readonly string[]): Entry[] {
  const entries = [...own];
  for (const more of texts.map(entryOf).reverse()) {
    entries.splice(entries.findLastIndex(({ content }) => content.issued_at < more.content.issued_at) + 1, 0, more);
  }
  return entries;
}

export function entryOf(text: string): Entry {
  return { ...(JSON.parse(text) as Certificate), text };
}
