/** What the store's statements read and write, named as in the tables. */
import type { Digests } from "../binding/digests.ts";
import type { Salts } from "../evidence/blinding.ts";
import type { CertificateVersion, Observed, Outcome, REFUSAL_STATUSES, Resolution } from "../evidence/certificate.ts";
import type { Reader } from "../policy/quorum.ts";

export const APPROVAL_STATUSES = [
  "pending",
  "approved",
  "allowed",
  "consumed",
  "denied",
  "revoked",
  "expired",
] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

/** The call that an approval or an execution is about. */
export interface CallColumns {
  readonly tenant_id: string;
  readonly principal_id: string;
  readonly server: string;
  readonly server_identity: string;
  readonly tool: string;
  readonly digests: Digests;
  readonly call_key: string;
  readonly intent_key: string;
  /** Stands for the person whom it is made for, if any. */
  readonly person_key?: string | null | undefined;
  /** For a read that the gateway makes by itself: the `call_key` of the call that it is made for. */
  readonly lookup_of?: string | undefined;
  /** With one, `digests` are as its certificates have them, and its keys may be gone. */
  readonly erasure?: Erasure | null;
}

/** Who erased a call, and when. `certificate` is a content hash. */
export interface Erasure {
  readonly by: string;
  readonly at: string;
  readonly certificate: string;
}

export const CALL_COLUMNS =
  "tenant_id, principal_id, server, server_identity, tool, digests, call_key, intent_key, person_key";
export const CALL_TYPES = `tenant_id text, principal_id text, server text, server_identity text, tool text,
  digests json, call_key text collate "C", intent_key text collate "C", person_key text`;

export interface ApprovalRow extends CallColumns {
  readonly id: string;
  readonly certificate_version: CertificateVersion;
  readonly request: Buffer | null;
  readonly rule: string;
  readonly quorum: number;
  /** Its rule asks for a person, or a check did, or the caller asked although the rule allows the call. */
  readonly opened_by: "rule" | "check" | "caller";
  readonly status: ApprovalStatus;
  readonly version: number;
  readonly created_at: Date;
  /** By the database's clock, how long it has waited, or had when it was granted. Zero once it has ended. */
  readonly waited_ms: number;
  readonly expires_at: Date;
  readonly grant_hash: string | null;
  readonly closed_by: string | null;
  readonly note: Buffer | null;
  readonly denied_until: Date | null;
  readonly replaced_by: string | null;
  /** The allowance that let it go with no grant. */
  readonly allowance_id: string | null;
}

/** An approval is expired from the instant that the database's clock says so, whether or not a sweep has marked it. */
export const APPROVAL_STATUS = `(case when a.status in ('pending', 'approved') and a.expires_at <= clock_timestamp()
  then 'expired' when a.status = 'approved' and a.allowance_id is not null then 'allowed' else a.status end)`;

/** Of `onceover.approvals a`, all but `request`. */
export const APPROVAL_COLUMNS = `a.id, a.tenant_id, a.principal_id, a.server, a.server_identity, a.tool, a.digests,
  a.call_key, a.intent_key, a.rule, a.quorum, a.opened_by, ${APPROVAL_STATUS} as status, a.version, a.created_at, a.expires_at,
  a.grant_hash, a.closed_by, a.note, a.denied_until, a.replaced_by, a.allowance_id, a.person_key, a.erasure,
  a.certificate_version, 1000 * date_part('epoch', case when a.status = 'pending' then statement_timestamp()
    when a.status = 'approved' then coalesce(a.decided_at, a.created_at) else a.created_at end - a.created_at) as waited_ms`;

/** SQL that lets an index find the rows of `onceover.approvals a` that may have this status. `given` is its parameter. */
export function storedAs(status: string | undefined, given: string): string {
  if (status === "expired") return "a.status in ('expired', 'pending', 'approved')";
  return `a.status = ${status === "allowed" ? "'approved'" : given}`;
}

/** A call's labels. Null stands for one that was due from the result, and has no value. */
export type LabelColumn = Readonly<Record<string, string | null>>;

/** All that is needed to certify and record how an execution goes on. */
export interface Execution extends CallColumns {
  readonly id: string;
  readonly certificate_version: CertificateVersion;
  readonly approval_id: string | null;
  readonly idempotency_key: string | null;
  readonly repeatable: boolean;
  readonly run_by: "gateway" | "caller";
  readonly decision_hash: string;
  readonly labels?: LabelColumn | null | undefined;
  readonly labelling?: Buffer | null;
  readonly allowance_id?: string | null;
  readonly observed?: Observed | null | undefined;
  /** The request that was waiting when a rule or an allowance let the call run. Nobody approved it. */
  readonly request_id?: string | null;
}

/** The members of `onceover.execution_start` that a start copies as they are. */
export const SETTLED_AT_START = `principal_id server server_identity tool digests call_key intent_key person_key
  certificate_version repeatable run_by rule observed lookup_of approval_id request_id allowance_id allowance_calls
  allowance_until`.split(/\s+/);

/** Why an execution has no answer. `server_done`: the server did answer, or its process ended. */
export interface Loss {
  readonly cause: string;
  readonly server_done: boolean;
}

/** How a server turned a call away, and what it asked for. */
export type Refusal = {
  readonly http_status: (typeof REFUSAL_STATUSES)[number];
  readonly retry_after_ms?: number | undefined;
  readonly scope?: string | undefined;
};

export interface ExecutionRow extends Execution {
  readonly gateway_id: string | null;
  readonly outcome: Outcome | "DISPATCHED";
  readonly version: number;
  readonly round: number;
  readonly outcome_hash: string | null;
  readonly dispatched_at: Date;
  readonly deadline: Date;
  readonly ended_at: Date | null;
  readonly undelivered_until: Date | null;
  readonly resolution: Resolution | null;
  readonly resolved_by: string | null;
  readonly note: Buffer | null;
  readonly late_outcome: Outcome | null;
  readonly refusal: Refusal | null;
  readonly renewed_as: string | null;
  readonly loss: Loss | null;
}

/** Of `onceover.executions`, all but `interim` and `result`. */
export const EXECUTION_COLUMNS = `id, ${CALL_COLUMNS}, approval_id, idempotency_key, repeatable, run_by, decision_hash,
  gateway_id, outcome, version, round, outcome_hash, dispatched_at, deadline, ended_at, undelivered_until, resolution,
  resolved_by, note, late_outcome, labels, labelling, observed, allowance_id, request_id, renewed_as, certificate_version, loss,
  refusal, erasure`;

/** A certificate as it goes into a statement: its hash, its RFC 8785 bytes, and the salts that those lack. */
export interface CertificateColumns {
  readonly content_hash: string;
  readonly body: Uint8Array;
  readonly salts: Salts | undefined;
}

/**
 * SQL for a condition that no index can serve. A prepared statement keeps a plan that was made while its table was
 * small and every index looked alike, so a lookup by key must leave the planner no other index to choose.
 */
export function unindexed(condition: string): string {
  return `coalesce(${condition}, false)`;
}

/**
 * SQL for the first rows in the order of an index. With a limit that it cannot see, the planner walks that index, which
 * marks the entries of ended rows. A bitmap scan would fetch each of those rows again every time, until a vacuum.
 */
export function firstBy(key: string, count: number): string {
  return `order by ${key} limit (select ${count})`;
}

/** SQL for the rows whose `id` is one of those in `source`. For the few rows of one commit it costs less than a join. */
export function amongIds(source: string): string {
  return `id = any (array(select id from ${source}))`;
}

export const INSERT_CERTIFICATE = `insert into onceover.certificates
  (content_hash, tenant_id, principal_id, kind, approval_id, execution_id, body)`;

/** For a certificate that has blinded digests. */
export const INSERT_SALTED_CERTIFICATE = `insert into onceover.certificates
  (content_hash, tenant_id, principal_id, kind, approval_id, execution_id, body, salts)`;

/** Whose rows may be seen: a tenant's, or only one principal's of them. */
export interface Scope {
  readonly tenant: string;
  readonly principal?: string | undefined;
  /** For a principal that people may share: only the rows with this `person_key`, or with none if it is empty. */
  readonly personKey?: string | undefined;
  /** With no principal: who is to be shown the rows. */
  readonly reader?: Reader | undefined;
}

export function inScope(row: CallColumns, { tenant, principal, personKey }: Scope): boolean {
  if (row.tenant_id !== tenant || (principal !== undefined && row.principal_id !== principal)) return false;
  return personKey === undefined || (row.person_key ?? "") === personKey;
}

/** The same in SQL, for a statement whose first three values are `scopeValues`. */
export const IN_SCOPE = `tenant_id = $1 and ($2::text is null or principal_id = $2)
  and ($3::text is null or coalesce(person_key, '') = $3)`;

export function scopeValues({ tenant, principal, personKey }: Scope): (string | undefined)[] {
  return [tenant, principal, personKey];
}

/** A page of a list, newest first. `after` is the last id of the page before. */
export interface Page {
  readonly after?: string | undefined;
  readonly limit: number;
}

/** Ids come from callers. Anything that is not one of ours names nothing, and never reaches the database. */
export function isId(text: string): boolean {
  return /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(text);
}

/** Sorts after every id. */
export const LAST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff";

export function noteBytes(note: string | undefined): Buffer | null {
  return note ? Buffer.from(note) : null;
}
