import { v7 as newId } from "uuid";
import type { ContentOf } from "../evidence/certificate.ts";
import type { Signed } from "../keys/keyring.ts";
import type { Recorded } from "../policy/record.ts";
import { lostAllowance } from "../store/allowances.ts";
import { changedNothing } from "../store/database.ts";
import { wentOverBudget, type Reservation } from "../store/read-rations.ts";
import type { CallColumns, Execution } from "../store/rows.ts";
import type { Cover } from "./allowance/cover.ts";
import type { Authority } from "./authority.ts";
import type { Call } from "./call.ts";
import { header, instant, subject } from "./certify.ts";
import type { Allowed } from "./decision.ts";
import { sessionLabel } from "./ending.ts";
import type { Grant } from "./grant.ts";
import { labelsAtStart } from "./labels.ts";
import { recordOutcome } from "./outcome.ts";
import type { Ruling } from "./ruling.ts";

export interface Start {
  readonly policy: Ruling["policy"];
  readonly repeatable: boolean;
  readonly runBy: "gateway" | "caller";
  readonly idempotencyKey: string | null;
  readonly grant?: Grant | undefined;
  readonly cover?: Cover | undefined;
  readonly reservation?: Reservation | undefined;
  readonly record?: Recorded | undefined;
  readonly retention?: number | undefined;
}

/**
 * Signs an ALLOW and commits it. Undefined means that a guard refused: nothing was changed, and the signature is
 * dropped unseen. If this throws, the commit is in doubt, and the call must not be sent.
 */
export async function allow(authority: Authority, call: Call, start: Start): Promise<Allowed | undefined> {
  const { grant, cover, runBy } = start;
  const now = await nowUnderLease(authority);
  if (grant && now >= Date.parse(grant.content.expires_at)) return undefined;
  if (cover && now >= Date.parse(cover.use.allowance_until)) return undefined;
  const id = newId();
  const approvalId = grant?.approvalId ?? null;
  const labelled = start.record && labelsAtStart(authority, id, start.record);
  const { signed, notAfter } = signAllow(authority, call.columns, now, id, approvalId, {
    policy: start.policy,
    ...(grant && { grant: grant.hash }),
    ...labelled?.signed,
    ...(cover && { allowance: cover.hash }),
  });
  const execution: Execution = {
    id,
    ...call.columns,
    ...cover?.use,
    approval_id: approvalId,
    idempotency_key: start.idempotencyKey,
    repeatable: start.repeatable,
    run_by: runBy,
    decision_hash: signed.content_hash,
    ...labelled?.columns,
  };
  let started: boolean;
  try {
    started = await authority.store.starts.commit({
      gateway_id: runBy === "gateway" ? authority.gatewayId : null,
      ...execution,
      ...start.reservation,
      retention_ms: start.retention,
      session_id:
        call.caller.sessionId === null ? null : authority.keyring.vault.seal(sessionLabel(id), call.caller.sessionId),
      grant_expires_at: grant?.content.expires_at ?? null,
      not_after: instant(notAfter),
      deadline: instant(runBy === "gateway" ? gatewayDeadline(authority, call) : now + call.server.timeout),
      content_hash: signed.content_hash,
      body: signed.body,
    });
  } catch (error) {
    if (wentOverBudget(error) || lostAllowance(error)) return undefined;
    // If the commit did land, its record must say that nothing was sent.
    if (!changedNothing(error)) {
      void recordOutcome(authority, execution, { outcome: "NOT_DISPATCHED" }, { mayAppearUntil: notAfter });
    }
    throw error;
  }
  if (!started) return undefined;
  const argumentsJson = grant?.argumentsJson ?? call.argumentsJson;
  return { kind: "allowed", execution, argumentsJson, certificate: signed.certificate, notAfter };
}

/** A gateway times its own calls out. This is for one that fails to, so it comes a lease later. */
export function gatewayDeadline(authority: Authority, call: Pick<Call, "server">): number {
  return authority.store.clock.now() + call.server.timeout + authority.lease;
}

/** The time at which to sign an ALLOW. After a pause or an outage, the lease is renewed first. */
export async function nowUnderLease({ store: { clock }, heartbeat, lease }: Authority): Promise<number> {
  // Twice at most: the first may only join a renewal that was sent before the pause.
  for (let tries = 0; tries < 2 && heartbeat.until - clock.now() < lease / 2; tries++) await heartbeat.renew();
  return clock.now();
}

export function signAllow(
  authority: Authority,
  call: CallColumns,
  now: number,
  executionId: string,
  approvalId: string | null,
  basis: Pick<ContentOf<"mcp_execution">, "policy" | "grant" | "allowance" | "round" | "labels" | "labels_due">,
): { signed: Signed<"mcp_execution">; notAfter: number } {
  // Stale before others can give this gateway up, so that no call is sent after someone has been told to look for it.
  const notAfter = Math.min(now + Math.floor(authority.lease / 2), authority.heartbeat.until);
  const signed = authority.keyring.sign<"mcp_execution">({
    kind: "mcp_execution",
    ...header(authority, call.tenant_id, now),
    ...basis,
    action: "ALLOW",
    reason_codes: [],
    not_after: instant(notAfter),
    mcp: {
      approval_id: approvalId,
      ...subject(call),
      execution_id: executionId,
      authorization_consumed: approvalId !== null,
      approved_digests: approvalId === null ? null : call.digests,
      executed_digests: call.digests,
    },
  });
  return { signed, notAfter };
}
