/**
 * The loop round `decide`: read, decide, apply. It never waits for a person and never calls its caller. Where it needs
 * either, it returns the submission to bring back as `next`.
 */
import { StoreUnavailable } from "../errors.ts";
import type { Confirm } from "../policy/confirm.ts";
import { paced } from "../paced.ts";
import { mayRun, type Verdict } from "../policy/verdict.ts";
import { returnToInbox } from "../store/allowances.ts";
import { markDelivered } from "../store/delivery.ts";
import { expireApprovalOf } from "../store/expire-approvals.ts";
import { joinKey } from "../store/joined-keys.ts";
import { idempotencyKeyOf } from "./call.ts";
import { merged, type CheckColumns } from "./check.ts";
import { closeApproval } from "./close.ts";
import { decide, type DecisionInput, type Step } from "./decide.ts";
import { findAllowance, verifyGrant } from "./grounds.ts";
import type { Kernel } from "./kernel.ts";
import { GRANT_INVALID, NOT_FRESH, STATE_CHANGED, VOTES_SHORT, type Reason } from "../policy/reasons.ts";
import { openRequest, unsealRequest, type Warnings } from "./request.ts";
import { ruleOn, type Ruling } from "./ruling.ts";
import { certifyPolicy } from "./sign.ts";
import { NOTHING_KNOWN, readSnapshot } from "./snapshot.ts";
import { start, type DispatchPermit } from "./start.ts";
import type { Snapshot, SnapshotApproval, Submission } from "./submission.ts";

export type Governed =
  | { readonly kind: "started"; readonly permit: DispatchPermit }
  | { readonly kind: "joined"; readonly executionId: string }
  | {
      readonly kind: "blocked";
      readonly reasons: readonly Reason[];
      readonly ruling: Ruling;
      readonly snapshot: Snapshot;
    }
  /** The answer to the purpose `ask`. `allowanceId` is that of an allowance which covers the call. */
  | { readonly kind: "asked"; readonly approvalId: string; readonly created: boolean; readonly allowanceId?: string }
  | Waiting
  | { readonly kind: "read_state"; readonly next: Submission; readonly snapshot: Snapshot }
  | { readonly kind: "read_before"; readonly next: Submission; readonly confirm: Confirm; readonly rule: string }
  | { readonly kind: "bind_again"; readonly next: Submission };

export interface Waiting {
  readonly kind: "waiting";
  readonly approval: SnapshotApproval;
  readonly warnings: readonly string[];
  readonly ruling: Ruling;
  readonly next: Submission;
}

/** Something changed, or a commit lost a race: decide again. */
type Again = { readonly kind: "again"; readonly next: Submission };

/** So many passes in a row mean that something is wrong. */
const MAX_PASSES = 50;

/** Throws StoreUnavailable, or its subclass StartInDoubt. Either way nothing may be sent. */
export async function govern(kernel: Kernel, submission: Submission): Promise<Governed> {
  for (let passes = 0, current = submission; passes < MAX_PASSES; passes++) {
    const result = await pass(kernel, current, passes === 0);
    if (result.kind !== "again") return result;
    current = result.next;
  }
  throw new StoreUnavailable("the database turned down every attempt to record this call");
}

async function pass(kernel: Kernel, given: Submission, isFirst: boolean): Promise<Governed | Again> {
  const { rulebook } = kernel;
  await certifyPolicy(kernel, given.call.columns.tenant_id);
  const ruling = await paced(given.call.caller, () =>
    ruleOn(kernel, given.call, given.purpose.kind !== "ask" && !given.enforced),
  );
  const refusal = await kernel.checks.onArrival(kernel, given, ruling.verdict);
  if (refusal) return { kind: "blocked", reasons: [refusal], ruling, snapshot: NOTHING_KNOWN };

  const lacksRule = given.counted !== true && ruling.verdict.action === "error";
  const submission = { ...given, counted: lacksRule ? "but_rule" : true } as const;
  const guess = isFirst ? await guessStart(kernel, submission, ruling.verdict) : undefined;
  const input = guess ?? (await examine(kernel, submission, ruling.verdict));
  // One policy for each pass: after a reload, what was worked out so far is dropped.
  if (rulebook !== kernel.rulebook) return { kind: "again", next: submission };
  return apply(kernel, submission, ruling, input, decide(input));
}

/** A call that a rule allows is tried with no read. The commit's guards know all that the read could have told. */
async function guessStart(kernel: Kernel, submission: Submission, verdict: Verdict): Promise<Examined | undefined> {
  if (verdict.action !== "allow") return undefined;
  const input = await examine(kernel, submission, verdict, NOTHING_KNOWN);
  return Object.keys(input.checkColumns).length === 0 && decide(input).do === "start" ? input : undefined;
}

type Examined = DecisionInput & { readonly checkColumns: CheckColumns };

/** Gathers all that `decide` needs. It changes nothing. */
export async function examine(
  kernel: Kernel,
  submission: Submission,
  verdict: Verdict,
  assumed?: Snapshot,
): Promise<Examined> {
  const { call, purpose, actor, claim, bound, signal } = submission;
  const { list } = kernel.checks;
  const columns = mayRun(verdict) ? list.map((check) => check.columnsFor?.(kernel, call, verdict)) : [];
  const checkColumns = merged(columns);
  const snapshot = assumed ?? (await readSnapshot(kernel, submission, verdict, checkColumns));
  const granted = snapshot.approval?.status === "approved" ? snapshot.approval : undefined;
  const shown = granted && unsealRequest(kernel, granted);
  return {
    call,
    purpose,
    actor,
    claim,
    bound,
    verdict,
    snapshot,
    checkColumns,
    checks: list.map((check) =>
      check.judge({ call, purpose, verdict, snapshot, shown }, snapshot.found[check.name] ?? undefined),
    ),
    grant: shown && mayRun(verdict) ? await verifyGrant(kernel, granted, shown, call, verdict.terms) : undefined,
    allowance: findAllowance(kernel, snapshot, call, verdict),
    maxPending: kernel.rulebook.pendingApprovals,
    callerLeft: signal?.aborted === true,
  };
}

async function apply(
  kernel: Kernel,
  submission: Submission,
  ruling: Ruling,
  input: Examined,
  step: Step,
): Promise<Governed | Again> {
  const { database } = kernel;
  const { call, purpose } = submission;
  const { snapshot, checks } = input;
  const warnings = warningsOf(input);
  const allowanceId = warnings ? undefined : input.allowance?.id;
  const again = { kind: "again", next: submission } as const;
  const following = follow(submission, snapshot.approval?.id);

  switch (step.do) {
    case "start": {
      const { confirm, rule } = step.verdict;
      if (confirm && !call.confirmation && purpose.kind === "run" && purpose.runBy === "gateway")
        return { kind: "read_before", next: following, confirm, rule };
      const passed = checks.map((result) => (result.kind === "pass" ? result.columns : undefined));
      const columns = merged([input.checkColumns, ...passed]);
      const permit = await start(kernel, submission, { policy: ruling.policy, snapshot, columns, ...step });
      return permit ? { kind: "started", permit } : { kind: "again", next: following };
    }
    case "block":
      if (step.reasons.includes(GRANT_INVALID)) {
        kernel.log.error({ approvalId: snapshot.approval?.id }, "a stored approval does not match its signature");
      }
      return { kind: "blocked", reasons: step.reasons, ruling, snapshot };
    case "join": {
      const key = purpose.kind === "run" && !snapshot.keyed ? idempotencyKeyOf(call, purpose.idempotencyKey) : null;
      if (key !== null) await joinKey(database, key, step.executionId);
      return { kind: "joined", executionId: step.executionId };
    }
    case "open_request": {
      const misfit = kernel.checks.beforeAsking(call);
      if (misfit) return { kind: "blocked", reasons: [misfit], ruling, snapshot };
      const approvalId = await openRequest(kernel, submission, step.verdict, warnings);
      if (approvalId && purpose.kind === "ask") return { kind: "asked", approvalId, created: true, allowanceId };
      return { kind: "again", next: follow(submission, approvalId) };
    }
    case "leave_open": {
      const { approval } = step;
      if (purpose.kind === "ask") return { kind: "asked", approvalId: approval.id, created: false, allowanceId };
      return { kind: "waiting", approval, warnings: warnings?.concerns ?? [], ruling, next: following };
    }
    case "enforce":
      return { kind: "again", next: { ...submission, enforced: true } };
    case "bind_again":
      return { kind: "bind_again", next: following };
    case "read_state":
      return { kind: "read_state", next: submission, snapshot };
    case "free_slot":
      await markDelivered(database, step.executionId);
      return again;
    case "expire":
      await expireApprovalOf(database, call.columns.call_key);
      return again;
    case "return_to_inbox":
      await returnToInbox(database, step.approval.id);
      return again;
    case "revoke_changed":
    case "revoke_grant": {
      const cause = step.do === "revoke_changed" ? STATE_CHANGED : warnings ? NOT_FRESH : VOTES_SHORT;
      const revocation = { event: "revocation", by: null, policy: ruling.policy, note: cause.message } as const;
      // If someone else has just spent or revoked it, this caller shares that, and does not ask anew.
      if (!(await closeApproval(database.query, kernel, step.approval, revocation)))
        return { kind: "again", next: following };
      kernel.approvalWaiters.wake(step.approval.id);
      if (cause === STATE_CHANGED && purpose.kind === "run")
        return { kind: "blocked", reasons: [STATE_CHANGED], ruling, snapshot };
      return { kind: "again", next: { ...submission, claim: undefined } };
    }
  }
}

/** From here on the caller shares this approval's fate, whoever gets to spend it. */
function follow(submission: Submission, id: string | undefined): Submission {
  const { purpose, claim } = submission;
  if (id === undefined || purpose.kind !== "run" || claim?.how === "named") return submission;
  return { ...submission, claim: { id, how: "awaited" } };
}

/** All that the checks want an approver to be shown. */
export function warningsOf({ checks }: Pick<DecisionInput, "checks">): Warnings | undefined {
  const all = checks.flatMap((result) => (result.kind === "needPerson" ? result.warnings : []));
  if (all.length === 0) return undefined;
  return all.reduce((sofar, more) => ({ ...sofar, ...more, concerns: [...sofar.concerns, ...more.concerns] }));
}
