-- Signed bytes, arguments, results and notes are bytea: jsonb would rewrite numbers, and text refuses NUL.

-- Ties this database to one key folder. key_check is a keyed hash, from which no key can be learned.
create table onceover.deployment (
  only_row boolean primary key default true check (only_row),
  id uuid not null,
  key_check text not null
);

create table onceover.certificates (
  -- A certificate that depends on another is inserted after that one's commit, so it has the greater seq.
  seq bigint generated always as identity primary key,
  content_hash text collate "C" not null unique,
  tenant_id text not null,
  principal_id text,
  kind text not null,
  approval_id uuid,
  execution_id uuid,
  body bytea not null
);
create index certificates_of_approval on onceover.certificates (approval_id) where approval_id is not null;
create index certificates_of_execution on onceover.certificates (execution_id) where execution_id is not null;

create table onceover.policies (
  digest text primary key,
  body bytea not null
);

create table onceover.tenant_policies (
  tenant_id text primary key,
  digest text not null
);

create table onceover.approvals (
  id uuid primary key,
  tenant_id text not null,
  principal_id text not null,
  server text not null,
  server_identity text not null,
  tool text not null,
  digests json not null,
  -- Hashes of all four digests, and of tenant, server identity and intent.
  call_key text collate "C" not null,
  intent_key text collate "C" not null,
  -- The arguments' exact text and the context, encrypted. Null once purged.
  request bytea,
  rule text not null,
  quorum integer not null,
  status text not null default 'pending'
    check (status in ('pending', 'approved', 'consumed', 'denied', 'revoked', 'expired')),
  -- Counts changes, so that a transition can be signed first and committed only if nothing moved.
  version integer not null default 0,
  created_at timestamptz not null default clock_timestamp(),
  expires_at timestamptz not null,
  grant_hash text check (grant_hash is not null or status not in ('approved', 'consumed')),
  -- When it was spent or revoked. Any other approval is needed until it expires.
  ended_at timestamptz,
  closed_by text,
  note bytea,
  denied_until timestamptz
);
create unique index approvals_one_open_per_call on onceover.approvals (call_key)
  where status in ('pending', 'approved');
create index approvals_pending_by_agent on onceover.approvals (tenant_id, principal_id, expires_at)
  where status = 'pending';
create index approvals_open_by_expiry on onceover.approvals (expires_at) where status in ('pending', 'approved');
create index approvals_denials on onceover.approvals (intent_key) where denied_until is not null;
create index approvals_listed on onceover.approvals (tenant_id, id);
create index approvals_listed_by_agent on onceover.approvals (tenant_id, principal_id, id);
create index approvals_listed_by_status on onceover.approvals (tenant_id, status, id);
create index approvals_to_purge on onceover.approvals (coalesce(ended_at, expires_at)) where request is not null;

create table onceover.votes (
  approval_id uuid not null references onceover.approvals,
  approver text not null,
  note bytea,
  certificate_hash text not null,
  created_at timestamptz not null default clock_timestamp(),
  primary key (approval_id, approver)
);

create table onceover.gateways (
  id uuid primary key,
  lease_until timestamptz not null
);

create table onceover.executions (
  id uuid primary key,
  tenant_id text not null,
  principal_id text not null,
  server text not null,
  server_identity text not null,
  tool text not null,
  digests json not null,
  call_key text collate "C" not null,
  intent_key text collate "C" not null,
  approval_id uuid,
  -- The call_key, for as long as an identical call must not start: running, unresolved, or not yet delivered.
  slot text collate "C",
  -- A hash of tenant, principal and the caller's key.
  idempotency_key text collate "C",
  repeatable boolean not null,
  run_by text not null check (run_by in ('gateway', 'caller')),
  -- The gateway whose lease covers it. Null while the caller runs it, or owes it input.
  gateway_id uuid,
  outcome text not null default 'DISPATCHED'
    check (outcome in ('DISPATCHED', 'SUCCEEDED', 'FAILED', 'NOT_DISPATCHED', 'OUTCOME_UNKNOWN')),
  version integer not null default 0,
  round integer not null default 0,
  -- Encrypted: what a running execution last said (a task's state, a request for input), then how it ended.
  interim bytea,
  result bytea,
  decision_hash text not null,
  outcome_hash text check ((outcome_hash is null) = (outcome = 'DISPATCHED')),
  dispatched_at timestamptz not null default clock_timestamp(),
  deadline timestamptz not null,
  ended_at timestamptz,
  undelivered_until timestamptz,
  fenced_until timestamptz,
  resolution text check (resolution is null or (resolution in ('executed', 'not_executed') and outcome = 'OUTCOME_UNKNOWN')),
  resolved_by text,
  note bytea,
  late_outcome text
);
create unique index executions_one_per_approval on onceover.executions (approval_id) where approval_id is not null;
create unique index executions_one_per_slot on onceover.executions (slot) where slot is not null;
create unique index executions_one_per_key on onceover.executions (idempotency_key) where idempotency_key is not null;
create index executions_fences on onceover.executions (intent_key) where fenced_until is not null;
create index executions_running on onceover.executions (deadline) where outcome = 'DISPATCHED';
create index executions_listed on onceover.executions (tenant_id, id);
create index executions_listed_by_agent on onceover.executions (tenant_id, principal_id, id);
create index executions_listed_by_outcome on onceover.executions (tenant_id, outcome, id)
  where outcome not in ('DISPATCHED', 'SUCCEEDED');
create index executions_to_purge on onceover.executions (ended_at) where result is not null;

-- The idempotency keys of callers who were given the result of an execution that another request started.
create table onceover.joined_keys (
  idempotency_key text collate "C" primary key,
  execution_id uuid not null
);

-- Encrypted credentials that the gateway obtained for its upstreams.
create table onceover.upstream_tokens (
  tenant_id text not null,
  name text not null,
  body bytea,
  locked_by uuid,
  locked_until timestamptz,
  primary key (tenant_id, name)
);
