/** The one decision path. Every front door brings its calls here, and nothing is sent without an `Allowed` from it. */
import { messageOf, StoreUnavailable } from "../errors.ts";
import type { Signal } from "../signal.ts";
import { waitAgain } from "../store/allowances.ts";
import { expireApprovalOf } from "../store/close-approval.ts";
import { markDelivered } from "../store/delivery.ts";
import { joinKey } from "../store/joined-keys.ts";
import type { Standing } from "../store/read-standing.ts";
import { allow } from "./allow.ts";
import { coverOf, type Cover } from "./allowance/cover.ts";
import { openRequestFor } from "./ask.ts";
import type { Authority } from "./authority.ts";
import { block, type Circumstances } from "./block.ts";
import { keyOf, type Call } from "./call.ts";
import { certifyPolicy } from "./certify.ts";
import { withdraw } from "./close.ts";
import type { Decision, Reason, Stopped } from "./decision.ts";
import { openGrant, satisfies, type Grant } from "./grant.ts";
import { nextStep, type Claim, type Permit, type Step } from "./next-step.ts";
import { dropOvertaken } from "./overtaken.ts";
import { overLimit } from "./rate-limits.ts";
import { isRationed, readPosition, showedLatest, type Position } from "./rations.ts";
import * as why from "./reasons.ts";
import { rule, type Ruling } from "./ruling.ts";

export interface Governing {
  readonly runBy: "gateway" | "caller";
  readonly approval?: { readonly id: string; readonly claim: Exclude<Claim, "none"> } | undefined;
  readonly idempotencyKey?: string | undefined;
  /** Milliseconds to wait for a person. */
  readonly hold?: number;
  /** Ends the wait. After it fires no approval is spent, since nobody would get the result. */
  readonly signal?: Signal | undefined;
  /** Called when the call starts to wait, and after each vote. */
  readonly onWait?: (approvalId: string) => void;
  /** This caller's wait has its BLOCK already. */
  readonly waitCertified?: boolean | undefined;
  /** Binds the call afresh just before an approval is spent, since the tool or server may have changed meanwhile. */
  readonly rebind?: () => Promise<Call | Reason>;
  /** The call was bound to the last that was known of a server that is down, so even an allowed one is bound afresh. */
  readonly stale?: boolean;
}

/** A transition that loses a race is followed by another look. So many losses in a row mean that something is wrong. */
const MAX_LOSSES = 50;

export async function govern(authority: Authority, call: Call, options: Governing): Promise<Decision> {
  const passage = new Passage(authority, call, options);
  try {
    await certifyPolicy(authority, call.caller.tenantId);
    return (await passage.throttle()) ?? (await passage.tryAtOnce()) ?? (await passage.decide());
  } catch (error) {
    if (!(error instanceof StoreUnavailable)) throw error;
    authority.log.warn({ cause: messageOf(error) }, "a call was blocked because the database did not answer");
    return passage.block([why.STORE_UNAVAILABLE], { unrecorded: true });
  }
}

/** One call on its way to a decision. */
class Passage {
  readonly #authority: Authority;
  readonly #options: Governing;
  readonly #key: string | null;
  readonly #holdEnds: number;
  #call: Call;
  #named: Governing["approval"];
  #position: Position | undefined;
  #cover: Cover | undefined;
  #policy: Ruling["policy"] | undefined;
  #rebound = false;
  #tried = false;
  #losses = 0;

  constructor(authority: Authority, call: Call, options: Governing) {
    const { tenantId, principalId } = call.caller;
    this.#authority = authority;
    this.#options = options;
    this.#call = call;
    this.#named = options.approval;
    this.#key = options.idempotencyKey === undefined ? null : keyOf(tenantId, principalId, options.idempotencyKey);
    this.#holdEnds = performance.now() + (options.hold ?? 0);
  }

  /** A further round of waiting is the same call, and is not counted again. */
  async throttle(): Promise<Stopped | undefined> {
    if (this.#options.waitCertified) return undefined;
    const reason = await overLimit(this.#authority, this.#call.columns, this.#verdict());
    return reason && this.block([reason]);
  }

  /** A call that a rule allows goes straight to the commit, whose guards know all that a read could have told. */
  async tryAtOnce(): Promise<Decision | undefined> {
    if (this.#named || this.#options.stale || this.#call.objections?.length) return undefined;
    const verdict = this.#verdict();
    return verdict.action === "allow" && !isRationed(verdict) ? this.#allow(verdict) : undefined;
  }

  async decide(): Promise<Decision> {
    while (this.#losses++ < MAX_LOSSES) {
      const decision = await this.#step();
      if (decision) return decision;
    }
    throw new StoreUnavailable("the database turned down every attempt to record this call");
  }

  block(reasons: readonly Reason[], circumstances: Circumstances = {}): Promise<Stopped> {
    const known = { policy: this.#policy, approval: this.#position?.standing.approval };
    return block(this.#authority, this.#call, reasons, { ...known, ...circumstances });
  }

  /** Looks at the database and acts on it. Undefined means that something changed: look again. */
  async #step(): Promise<Decision | undefined> {
    const { store, rulebook } = this.#authority;
    const call = this.#call.columns;
    await certifyPolicy(this.#authority, call.tenant_id);
    const position = await readPosition(this.#authority, call, this.#verdict(), this.#named?.id, this.#key);
    if (position.standing.holder && (await dropOvertaken(this.#authority, this.#call, position))) return undefined;
    // The verdict is older than the read, and a reload in between must not be missed.
    if (rulebook !== this.#authority.rulebook) return undefined;
    const { standing } = (this.#position = position);
    this.#cover = coverOf(this.#authority, this.#call, position);
    const step = nextStep({
      call,
      ...position,
      objections: this.#call.objections,
      covered: this.#cover !== undefined,
      claim: this.#named?.claim ?? "none",
      runBy: this.#options.runBy,
      maxPending: rulebook.pendingApprovals,
    });
    switch (step.do) {
      case "block":
        return this.#refuse(step, standing);
      case "join":
        if (this.#key !== null && !standing.keyed) await joinKey(store.database, this.#key, step.executionId);
        return { kind: "joined", executionId: step.executionId };
      case "free_slot":
        await markDelivered(store.database, step.executionId);
        return undefined;
      case "expire":
        await expireApprovalOf(store.database, call.call_key);
        return undefined;
      case "wait_again":
        await waitAgain(store.database, step.approval.id);
        return undefined;
      case "ask": {
        const unfit = this.#call.vet?.();
        if (unfit) return this.block([unfit]);
        const id = await openRequestFor(this.#authority, this.#call, step.permit, position.concerns);
        if (id !== undefined) this.#named = { id, claim: "awaited" };
        return undefined;
      }
      case "wait":
        return this.#wait(step.approval);
      case "spend":
        return this.#spend(step.approval, step.permit, showedLatest(this.#authority, position));
      case "start":
        return this.#start(step.permit);
    }
  }

  async #refuse(
    { reasons, obstacle }: Step & { do: "block" },
    { approval, denial }: Standing,
  ): Promise<Decision | undefined> {
    // The gateway voids an approval when its tool changes. Bound afresh, the call can say what differs.
    const voided = approval?.status === "revoked" && approval.closed_by === null;
    // It may be this replica's copy of the tool's definition that is out of date, and not the approval.
    if (voided || reasons.every(({ code }) => code === "schema_digest_mismatch")) {
      const refreshed = await this.#refresh();
      if (refreshed !== "unchanged") return refreshed;
    }
    const stopped = await this.block(reasons, { obstacle });
    return { ...stopped, approvalId: stopped.approvalId ?? denial?.id ?? null };
  }

  async #wait({ id, version }: NonNullable<Standing["approval"]>): Promise<Decision | undefined> {
    const { signal, onWait } = this.#options;
    const left = this.#holdEnds - performance.now();
    if (left <= 0 || signal?.aborted || this.#authority.draining) return this.#leaveWaiting();
    this.#follow(id);
    this.#losses = 0;
    this.#rebound = false;
    onWait?.(id);
    await this.#authority.store.approvals.changed(id, version, Math.ceil(left), signal);
    return undefined;
  }

  async #spend(
    approval: NonNullable<Standing["approval"]>,
    permit: Permit,
    fresh: boolean,
  ): Promise<Decision | undefined> {
    if (this.#options.signal?.aborted) return this.#leaveWaiting();
    this.#follow(approval.id);
    const refreshed = await this.#refresh();
    if (refreshed !== "unchanged") return refreshed;

    const grant = openGrant(this.#authority, approval, this.#call);
    if (!grant) {
      this.#authority.log.error({ approvalId: approval.id }, "a stored approval does not match its signature");
      return this.block([why.GRANT_INVALID]);
    }
    const { rulebook } = this.#authority;
    const isEnough = fresh && (await satisfies(this.#authority, grant, permit.terms));
    if (rulebook !== this.#authority.rulebook || this.#options.signal?.aborted) return undefined;
    if (isEnough) return this.#allow(permit, grant);
    if (this.#named?.claim === "named") return this.block([fresh ? why.VOTES_SHORT : why.NOT_FRESH]);
    // It can never be spent as it is, and while it stays open nobody can be asked again.
    await withdraw(this.#authority, approval, permit.rule);
    this.#named = undefined;
    return undefined;
  }

  async #start(permit: Permit): Promise<Decision | undefined> {
    if (this.#named && this.#options.signal?.aborted) return this.#leaveWaiting();
    if (this.#cover?.use.request_id) this.#follow(this.#cover.use.request_id);
    // A rationed call comes this way even for its first try, and was bound only a moment ago.
    const justBound = isRationed(permit) && !this.#tried && !this.#named && !this.#options.stale;
    this.#tried = true;
    const refreshed = justBound ? "unchanged" : await this.#refresh();
    return refreshed === "unchanged" ? this.#allow(permit) : refreshed;
  }

  /** Binds the call afresh, once. Undefined means that the call, the caller or the policy has changed: look again. */
  async #refresh(): Promise<"unchanged" | Stopped | undefined> {
    const { rebind, signal } = this.#options;
    if (!rebind || this.#rebound) return "unchanged";
    this.#rebound = true;
    const { rulebook } = this.#authority;
    const fresh = await rebind();
    if ("code" in fresh) return this.block([fresh]);
    const same = fresh.columns.call_key === this.#call.columns.call_key && !fresh.objections?.length;
    this.#call = fresh;
    return same && !signal?.aborted && rulebook === this.#authority.rulebook ? "unchanged" : undefined;
  }

  /** From here on the caller shares this approval's fate, whoever gets to spend it. */
  #follow(id: string): void {
    if (this.#named?.claim !== "named") this.#named = { id, claim: "awaited" };
  }

  #leaveWaiting(): Promise<Stopped> {
    const message = [...(this.#position?.concerns?.concerns ?? []), why.AWAITING.message].join(" ");
    return this.block([{ ...why.AWAITING, message }], { pending: true, unrecorded: this.#options.waitCertified });
  }

  #verdict(): Ruling["verdict"] {
    const { columns, args, tool, actsFor } = this.#call;
    const { verdict, policy } = rule(this.#authority, columns, args, tool.annotations, actsFor);
    this.#policy = policy;
    return verdict;
  }

  #allow({ rule: name, repeatable, record, retention }: Permit, grant?: Grant): Promise<Decision | undefined> {
    const policy = { digest: this.#authority.rulebook.policy.digest, rule: name };
    const { runBy } = this.#options;
    const { reservation } = this.#position ?? {};
    return allow(this.#authority, this.#call, {
      policy,
      repeatable,
      runBy,
      idempotencyKey: this.#key,
      grant,
      cover: this.#cover,
      reservation,
      record,
      retention,
    });
  }
}
