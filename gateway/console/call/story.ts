/** All that is on record about one call, found by the id of its approval or of its execution. */
import { viewAllowance, type AllowanceView } from "../../../sdk/authority/allowance/view.ts";
import type { Approver, Authority } from "../../../sdk/authority/authority.ts";
import { openAnswer } from "../../../sdk/authority/ending.ts";
import { openRequest, type StoredRequest } from "../../../sdk/authority/stored-request.ts";
import { openTried } from "../../../sdk/authority/tried-arguments.ts";
import { NotFound } from "../../../sdk/errors.ts";
import type { Certificate } from "../../../sdk/evidence/certificate.ts";
import { readTried } from "../../../sdk/store/blocks.ts";
import { readAllowance } from "../../../sdk/store/read-allowances.ts";
import { readApproval, type ApprovalRecord } from "../../../sdk/store/read-approvals.ts";
import { readExecution, type ExecutionRecord } from "../../../sdk/store/read-executions.ts";
import { readTrail } from "../../../sdk/store/read-trail.ts";
import { inScope } from "../../../sdk/store/rows.ts";

export interface Entry extends Certificate {
  /** The stored text. */
  readonly text: string;
}

export interface Story {
  readonly call: ApprovalRecord | ExecutionRecord;
  readonly approval: ApprovalRecord | undefined;
  readonly execution: ExecutionRecord | undefined;
  /** The one that let it go, with no approval. */
  readonly allowance: AllowanceView | undefined;
  /** Undefined for a call that needed no approval, and once the arguments are purged. */
  readonly request: StoredRequest | undefined;
  /** Why an output contract withheld its answer, until that is purged. */
  readonly withheldBecause: string | undefined;
  readonly entries: readonly Entry[];
  readonly omitted: number;
  /** By the hash of their BLOCK, the other arguments that were tried under the approval. */
  readonly tried: ReadonlyMap<string, string | undefined>;
}

export async function readStory(authority: Authority, { tenant }: Approver, id: string): Promise<Story> {
  const { database } = authority.store;
  let approval = await readApproval(database, { tenant }, id);
  const execution = await readExecution(database, approval ? (approval.execution_id ?? "") : id);
  approval ??= await readApproval(database, { tenant }, execution?.approval_id ?? execution?.request_id ?? "");
  const call = approval ?? execution;
  if (!call || !inScope(call, { tenant })) throw new NotFound("call_not_found", "there is no call with that id");
  const { texts, omitted } = await readTrail(database, tenant, approval?.id ?? null, execution?.id ?? null);
  const request = approval && openRequest(authority, approval);
  const sealed = approval ? await readTried(database, approval.id) : [];
  const tried = new Map(sealed.map((row) => [row.content_hash, openTried(authority, row.content_hash, row.request)]));
  const answer = execution && openAnswer(authority, execution, execution.result);
  const withheldBecause = answer?.kind === "withheld" ? answer.detail : undefined;
  const given = await readAllowance(database, tenant, call.allowance_id ?? "");
  const allowance = given && viewAllowance(authority, given);
  const entries = texts.map(entryOf);
  // The call from which it was given has its certificate already.
  if (given?.certificate && !texts.includes(given.certificate)) {
    const cited = entryOf(given.certificate);
    entries.splice(entries.findLastIndex(({ content }) => content.issued_at < cited.content.issued_at) + 1, 0, cited);
  }
  return { call, approval, execution, allowance, request, withheldBecause, entries, omitted, tried };
}

export function entryOf(text: string): Entry {
  return { ...(JSON.parse(text) as Certificate), text };
}
