/** From one pending request to an allowance for calls like it. */
import { Conflict, Forbidden, InvalidArguments } from "../../errors.ts";
import { compileCondition, ConditionError } from "../../policy/condition.ts";
import { insertAllowance, letGo, readWaitingLike } from "../../store/allowances.ts";
import { MAX_IN_FORCE } from "../../store/read-allowances.ts";
import { readApproval, type ApprovalRecord } from "../../store/read-approvals.ts";
import type { Approver, Authority } from "../authority.ts";
import type { Call } from "../call.ts";
import { certifyPolicy, header, instant, subject } from "../certify.ts";
import { readPosition, type Position } from "../rations.ts";
import { findApproval, wrongStatus } from "../review.ts";
import { rule, type Ruling } from "../ruling.ts";
import { storedCall } from "../stored-call.ts";
import { permitFor } from "../vote.ts";
import { boundTo, coverOf, holds, isOnePersons } from "./cover.ts";
import { conditionDigest, sealWords } from "./open.ts";

export interface Wish {
  readonly approvalId: string;
  /** The digest of the call that the person was shown. */
  readonly intentDigest: string;
  readonly when?: string | undefined;
  /** Milliseconds. */
  readonly duration: number;
  readonly calls?: number | undefined;
  readonly note?: string | undefined;
}

/** Throws unless this person may give an allowance from this request. It changes nothing. */
export async function checkOffer(
  authority: Authority,
  approver: Approver,
  approval: ApprovalRecord,
): Promise<{ call: Call; policy: Ruling["policy"] }> {
  if (approval.status !== "pending") throw wrongStatus(approval, "pending can lead to an allowance");
  const call = storedCall(authority, approval);
  if (!call) throw new Conflict("approval_invalid", "the stored request has been altered; deny it");
  const ruling = rulingOn(authority, call);
  const { action, rule: name, terms } = permitFor(approver, ruling.verdict);
  if (!isOnePersons(terms)) {
    const needs = terms.requirePasskey ? "a passkey" : `${terms.quorum} people`;
    throw new Forbidden("allowance_excluded", `rule "${name}" needs ${needs} for each call`);
  }
  const { standing, concerns, obstacles } = await positionOf(authority, call, approval.id);
  const [concern] = [...(concerns?.concerns ?? []), ...obstacles.map(({ message }) => message)];
  if (concern) throw new Conflict("allowance_excluded", `this call needs a decision of its own. ${concern}`);
  if (action === "allow") throw new Conflict("allowance_excluded", `rule "${name}" allows such calls already`);
  if ((standing.allowances?.length ?? 0) >= MAX_IN_FORCE) {
    throw new Conflict("too_many_allowances", `this agent has ${MAX_IN_FORCE} allowances for this tool; revoke one`);
  }
  return { call, policy: ruling.policy };
}

/** Gives the allowance's id, and those of the requests that no longer wait, the one that was looked at first. */
export async function giveAllowance(
  authority: Authority,
  approver: Approver,
  wish: Wish,
): Promise<{ id: string; released: string[] }> {
  const { database, clock, approvals } = authority.store;
  const { when = null, calls = null, note = null } = wish;
  await certifyPolicy(authority, approver.tenant);
  // Each lost race is another person's vote or the request's end, so this cannot go on for long.
  for (;;) {
    const approval = await findApproval(authority, { tenant: approver.tenant }, wish.approvalId);
    const { call, policy } = await checkOffer(authority, approver, approval);
    if (wish.intentDigest !== approval.digests.intent) {
      throw new Conflict("intent_digest_mismatch", "intent_digest is not the digest of this request");
    }
    if (when !== null) checkCondition(authority, when, call);

    const now = clock.now();
    const expires_at = instant(now + wish.duration);
    const signed = authority.keyring.sign<"trust_change">({
      ...header(authority, approver.tenant, now),
      kind: "trust_change",
      change: {
        type: "allowance",
        approver: { id: approver.name, method: approver.method },
        ...(approver.signOn && { sign_on: approver.signOn }),
        policy,
        ...subject(approval),
        on_behalf_of: call.actsFor?.person ?? null,
        digests: boundTo(call),
        condition_digest: conditionDigest(when),
        expires_at,
        calls,
        request_id: approval.id,
      },
    });
    const { id } = signed.certificate.content;
    const words = sealWords(authority, "allowance", signed.content_hash, { when, note });
    if (!(await insertAllowance(database, { ...signed, id, request: approval, words, calls, expires_at }))) continue;
    approvals.wake(approval.id);

    const released = [approval.id];
    for (const otherId of await readWaitingLike(database, approval)) {
      const other = await readApproval(database, { tenant: approver.tenant }, otherId);
      const waiting = other && storedCall(authority, other);
      if (waiting && (await releaseIfCovered(authority, waiting, otherId))) released.push(otherId);
    }
    return { id, released };
  }
}

/** Takes a pending request out of the inbox if an allowance covers its call. Its caller's return decides anew. */
export async function releaseIfCovered(authority: Authority, call: Call, requestId: string): Promise<boolean> {
  const cover = coverOf(authority, call, await positionOf(authority, call, requestId));
  const released = cover !== undefined && (await letGo(authority.store.database, cover.use.allowance_id, requestId));
  if (released) authority.store.approvals.wake(requestId);
  return released;
}

/** One that is not true of the very call on the screen is a slip of the hand. */
function checkCondition(authority: Authority, when: string, call: Call): void {
  let problem = "does not compile";
  try {
    compileCondition(when);
    problem = "fails on this call";
    if (holds(authority, when, call)) return;
  } catch (error) {
    if (!(error instanceof ConditionError)) throw error;
    throw new InvalidArguments(`the condition ${problem}: ${error.message}`);
  }
  throw new InvalidArguments("the condition is false of this call, so it would not let this call run");
}

function rulingOn(authority: Authority, call: Call): Ruling {
  return rule(authority, call.columns, call.args, call.tool.annotations, call.actsFor);
}

function positionOf(authority: Authority, call: Call, requestId: string): Promise<Position> {
  return readPosition(authority, call.columns, rulingOn(authority, call).verdict, requestId, null);
}
