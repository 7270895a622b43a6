/**
 * Who may read a call: its arguments, its state and its context, and the plain digests and salts by which those could be
 * guessed. Whatever shows one of these to an approver asks here first.
 */
import { targetOf } from "../binding/call-kind.ts";
import { keyOf } from "../core/call.ts";
import type { Approver, Kernel } from "../core/kernel.ts";
import { asStored, questionOf } from "../core/ruling.ts";
import { Forbidden } from "../errors.ts";
import type { AllowanceTerms, Content } from "../evidence/certificate.ts";
import { unsealCall, type CallNames, type KeptCall } from "../keys/kept-call.ts";
import { isExcluded, mayVote, type Reader } from "../policy/quorum.ts";
import { termsAfter } from "../policy/reach.ts";
import { mayRun, type Question } from "../policy/verdict.ts";
import { readSealedCalls } from "../store/kept-calls.ts";
import type { ApprovalRecord } from "../store/read-approvals.ts";
import type { ApprovalRow } from "../store/rows.ts";
import { shownArguments, shownRequest } from "./shown-request.ts";

type Judge = Pick<Kernel, "rulebook" | "clock" | "keyring">;
type Request = ApprovalRow & Partial<Pick<ApprovalRecord, "votes">>;

/** For the receivers that an admin has configured, which have their own rules for what is shown. */
export const THE_GATEWAY: Reader = { name: "", groups: [], admin: true };

/** Where no rule names its approvers, every approver may decide every call. */
export function readsAll({ rulebook }: Pick<Kernel, "rulebook">, reader: Reader | undefined): boolean {
  return !rulebook.policy.namesApprovers || reader?.admin === true || reader?.auditor === true;
}

/** For a request. Its row has to come with `request`. */
export function mayRead(kernel: Judge, reader: Reader | undefined, approval: Request): boolean {
  return readsAll(kernel, reader) || mayDecide(kernel, reader, approval, shownRequest(kernel, approval), approval);
}

export function requireReader(kernel: Judge, reader: Reader, approval: Request): void {
  if (!mayRead(kernel, reader, approval)) throw notAReader();
}

/** A resolution can let a call run again, so it takes someone who can see the call. An embedding program sees them all. */
export async function requireResolver(kernel: Kernel, approver: Approver, executionId: string): Promise<void> {
  if (approver.method === "host" || readsAll(kernel, approver)) return;
  const past = await readArguments(kernel, approver.tenant, approver, [executionId]);
  if (past.get(executionId)?.withheld !== false) throw notAReader();
}

const notAReader = (): Forbidden =>
  new Forbidden("not_an_approver", "this call is only for those who may decide it, and for admins and auditors");

/** For what needs no vote. No rule counts an auditor's vote either. */
export function refuseAuditor({ auditor }: Reader): void {
  if (auditor) throw new Forbidden("not_an_approver", "an auditor reads every call, and decides nothing");
}

/** By the rules and the groups of today. */
function mayDecide(
  kernel: Judge,
  reader: Reader | undefined,
  call: CallNames,
  kept: KeptCall | undefined,
  approval: Request | undefined,
): boolean {
  if (!reader) return false;
  const { policy } = kernel.rulebook;
  const hasVoted = approval?.votes?.some(({ approver }) => approver === reader.name) === true;
  if (!kept) {
    // Nothing says which rule it would meet, so each of them has to name this person.
    const actsFor = approval?.person_key === keyOf(reader.name) ? reader.name : undefined;
    const asking = policy.rulesThatAsk({ ...withoutArguments(call), actsFor });
    return hasVoted || (asking.length > 0 && asking.every(({ terms }) => mayVote(terms, reader)));
  }
  const question = questionOf(kernel, asStored(call, kept, shownArguments(kept)));
  const verdict = policy.decide(question);
  if (mayRun(verdict)) {
    // Someone who was brought in by escalating, and decided, goes on reading.
    const tookPart = hasVoted || approval?.closed_by === reader.name;
    const terms = termsAfter(verdict.terms, tookPart ? Infinity : (approval?.waited_ms ?? 0));
    const isOpen = approval?.status === "pending" || approval?.status === "approved";
    if (isOpen || tookPart || verdict.action === "approve" || terms.approvers)
      return mayVote(terms, reader) || isExcluded(terms, reader.name);
  }
  // A rule that allows or denies names nobody, and that must not open a team's calls to every other team.
  const asking = policy.rulesThatAsk(question);
  const named = asking.filter(({ terms }) => terms.approvers);
  return (named.length > 0 ? named : asking).some(({ terms }) => mayVote(terms, reader));
}

function withoutArguments({ tenant_id: tenant, principal_id: agent, server, tool }: CallNames): Question {
  return { ...targetOf(tool), server, agent, tenant, args: {}, annotations: {}, now: new Date(0) };
}

/** An allowance's condition quotes arguments, so it is for those who decide under its rule. */
export function mayReadCondition(
  kernel: Judge,
  reader: Reader,
  allowance: CallNames,
  terms: AllowanceTerms | undefined,
): boolean {
  if (readsAll(kernel, reader)) return true;
  const asking = kernel.rulebook.policy.rulesThatAsk({
    ...withoutArguments(allowance),
    actsFor: terms?.on_behalf_of ?? undefined,
  });
  const rule = terms?.policy.rule;
  return rule === "default" || asking.some((each) => each.name === rule && mayVote(each.terms, reader));
}

export interface PastArguments {
  /** Undefined if it is withheld, is not kept, or did not fit in the budget. */
  readonly kept: KeptCall | undefined;
  /** About the size of what is kept. */
  readonly bytes: number;
  readonly withheld: boolean;
}

/** By the id of an execution, a request or a block, what this reader may have of it. `budget` bounds the bytes opened. */
export async function readArguments(
  kernel: Kernel,
  tenant: string,
  reader: Reader | undefined,
  ids: readonly string[],
  budget = Number.MAX_SAFE_INTEGER,
): Promise<Map<string, PastArguments>> {
  const calls = await readSealedCalls(kernel.database, tenant, ids, budget);
  return new Map(
    calls.map((call) => {
      const { id, bytes, body, approval } = call;
      const kept = unsealCall(kernel.keyring.vault, call, body) ?? (approval && shownRequest(kernel, approval));
      const withheld = !readsAll(kernel, reader) && !mayDecide(kernel, reader, call, kept, approval);
      return [id, { kept: withheld ? undefined : kept, bytes, withheld }];
    }),
  );
}

/** Says of each of these certificates whether the reader may have its salts. */
export async function saltFilter(
  kernel: Kernel,
  tenant: string,
  reader: Reader | undefined,
  contents: readonly Content[],
): Promise<(content: Content) => boolean> {
  if (readsAll(kernel, reader)) return () => true;
  const readable = new Set<string>();
  // One at a time, since each may be large.
  for (const id of new Set(contents.flatMap(callsIn))) {
    if ((await readArguments(kernel, tenant, reader, [id])).get(id)?.withheld === false) readable.add(id);
  }
  return (content) => callsIn(content).every((id) => readable.has(id));
}

/** The calls whose digests a certificate has. Its own id stands for a blocked call, and for no call at all. */
function callsIn(content: Content): string[] {
  if (content.kind === "trust_change") return [content.id];
  if (content.kind === "mcp_approval") return [content.mcp.approval_id];
  const { approval_id: request, execution_id: execution } = content.mcp;
  if (execution !== null || content.kind !== "mcp_execution") return [execution ?? content.id];
  const { approved_digests: asked, executed_digests: tried } = content.mcp;
  const isAsked = asked?.intent === tried?.intent && asked?.context === tried?.context;
  return request === null ? [content.id] : isAsked ? [request] : [request, content.id];
}
