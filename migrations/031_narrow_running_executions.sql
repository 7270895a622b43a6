-- What is settled at an execution's start is one value, which nothing changes. The other columns of running_executions are
-- those that can change before it is filed. One that has an approval, a request or a business key is found by execution_keys.
create type onceover.execution_start as (
  principal_id text,
  server text,
  server_identity text,
  tool text,
  digests json,
  call_key text collate "C",
  intent_key text collate "C",
  person_key text,
  certificate_version smallint,
  repeatable boolean,
  run_by text,
  decision_hash text,
  rule text,
  retention interval,
  observed json,
  lookup_of text collate "C",
  approval_id uuid,
  request_id uuid,
  once_key text collate "C",
  once_attempt integer,
  budget_key text collate "C",
  budget_amount numeric,
  budget_max numeric,
  budget_since timestamptz,
  allowance_id uuid,
  allowance_calls integer,
  allowance_until timestamptz
);

drop view onceover.executions;
alter table onceover.running_executions rename to wide_executions;
alter index onceover.running_executions_pkey rename to wide_executions_pkey;

-- An end changes no indexed column, and each page has room for the new row, so an end writes to no index.
create table onceover.running_executions (
  id uuid primary key,
  tenant_id text not null,
  start onceover.execution_start not null,
  dispatched_at timestamptz not null default clock_timestamp(),
  session_id bytea,
  labelling bytea,
  confirmation bytea,
  idempotency_key text collate "C",
  labels json,
  gateway_id uuid,
  deadline timestamptz not null,
  version integer not null default 0,
  round integer not null default 0,
  interim bytea,
  outcome text not null default 'DISPATCHED',
  outcome_hash text,
  ended_at timestamptz,
  result bytea,
  refusal json,
  undelivered_until timestamptz,
  fenced_until timestamptz,
  -- past_executions needs these, and a row without one would hold up the filing of all others.
  constraint starts_are_whole check (num_nulls(
    (start).principal_id, (start).server, (start).server_identity, (start).tool, (start).digests, (start).call_key,
    (start).intent_key, (start).certificate_version, (start).repeatable, (start).run_by, (start).decision_hash) = 0)
) with (fillfactor = 40);

insert into onceover.running_executions
  select id, tenant_id,
    row(principal_id, server, server_identity, tool, digests, call_key, intent_key, person_key, certificate_version,
      repeatable, run_by, decision_hash, rule, retention, observed, lookup_of, approval_id, request_id, once_key, once_attempt,
      budget_key, budget_amount, budget_max, budget_since, allowance_id, allowance_calls, allowance_until
    )::onceover.execution_start,
    dispatched_at, session_id, labelling, confirmation, idempotency_key, labels, gateway_id, deadline, version, round, interim,
    outcome, outcome_hash, ended_at, result, refusal, undelivered_until, fenced_until
  from onceover.wide_executions;
drop table onceover.wide_executions;

create index running_by_deadline on onceover.running_executions (deadline);
create index running_of_budget on onceover.running_executions (((start).budget_key), dispatched_at)
  where (start).budget_key is not null;
create index running_of_allowance on onceover.running_executions (((start).allowance_id))
  where (start).allowance_id is not null;

-- A condition on a column that is null in one half spares the planner that half.
create view onceover.executions as
  select true as filed, id, tenant_id, principal_id, server, server_identity, tool, digests, call_key, intent_key, person_key,
    certificate_version, repeatable, run_by, decision_hash, rule, retention, observed, lookup_of, approval_id, request_id,
    once_key, once_attempt, budget_key, budget_amount, allowance_id, dispatched_at, session_id, labelling, confirmation,
    idempotency_key, labels, gateway_id, deadline, version, round, null::bytea as interim, outcome, outcome_hash, ended_at,
    result, refusal, undelivered_until, fenced_until, resolution, resolved_by, note, late_outcome, renewed_as, loss, read_back,
    erasure
  from onceover.past_executions
  union all
  select false, id, tenant_id, (start).principal_id, (start).server, (start).server_identity, (start).tool, (start).digests,
    (start).call_key, (start).intent_key, (start).person_key, (start).certificate_version, (start).repeatable, (start).run_by,
    (start).decision_hash, (start).rule, (start).retention, (start).observed, (start).lookup_of, (start).approval_id,
    (start).request_id, (start).once_key, (start).once_attempt, (start).budget_key, (start).budget_amount,
    (start).allowance_id, dispatched_at, session_id, labelling, confirmation, idempotency_key, labels, gateway_id, deadline,
    version, round, interim, outcome, outcome_hash, ended_at, result, refusal, null, null, null, null, null, null, null, null,
    null, null
  from onceover.running_executions;

-- Gives how many it moved. Those that still run stay.
create or replace function onceover.file_executions(ids uuid[]) returns integer language plpgsql as $$
declare
  moved integer;
begin
  with ended as (
    delete from onceover.running_executions where id = any (ids) and outcome <> 'DISPATCHED' returning *, (start).*)
  insert into onceover.past_executions (
    id, tenant_id, principal_id, server, server_identity, tool, digests, call_key, intent_key, person_key, certificate_version,
    repeatable, run_by, decision_hash, rule, retention, observed, lookup_of, approval_id, request_id, once_key, once_attempt,
    budget_key, budget_amount, allowance_id, dispatched_at, session_id, labelling, confirmation, idempotency_key, labels,
    gateway_id, deadline, version, round, outcome, outcome_hash, ended_at, result, refusal, undelivered_until, fenced_until)
  select
    id, tenant_id, principal_id, server, server_identity, tool, digests, call_key, intent_key, person_key, certificate_version,
    repeatable, run_by, decision_hash, rule, retention, observed, lookup_of, approval_id, request_id, once_key, once_attempt,
    budget_key, budget_amount, allowance_id, dispatched_at, session_id, labelling, confirmation, idempotency_key, labels,
    gateway_id, deadline, version, round, outcome, outcome_hash, ended_at, result, refusal, undelivered_until, fenced_until
  from ended;
  get diagnostics moved = row_count;
  return moved;
end $$;

create trigger file_at_once after update of outcome on onceover.running_executions
  for each row when (new.outcome not in ('SUCCEEDED', 'FAILED') or new.undelivered_until is not null)
  execute function onceover.file_at_once();

-- An answer that did not reach its caller takes its slot back. The slot comes before the filing, which copies the whole
-- answer, so that the caller's next try waits for this commit.
create or replace function onceover.mark_undelivered(execution uuid, grace interval) returns void language plpgsql as $$
declare
  ended record;
begin
  -- If it is being filed, the first read waits for that and finds nothing, and the second finds it.
  select (start).call_key, outcome, (start).repeatable into ended from onceover.running_executions where id = execution for update;
  if not found then
    select call_key, outcome, repeatable into ended from onceover.past_executions where id = execution for update;
  end if;
  if not found or ended.repeatable or ended.outcome not in ('SUCCEEDED', 'FAILED')
    or exists (select from onceover.execution_keys where slot = ended.call_key) then
    return;
  end if;
  insert into onceover.execution_keys (execution_id, slot) values (execution, ended.call_key)
    on conflict (execution_id) do update set slot = excluded.slot;
  perform onceover.file_executions(array[execution]);
  update onceover.past_executions set undelivered_until = clock_timestamp() + grace where id = execution;
end $$;

-- The lock lasts until the commit. The sum is read after it is taken, so it includes every earlier commit, and the
-- earlier rows of this one.
create or replace function onceover.hold_budget() returns trigger language plpgsql as $$
declare
  start onceover.execution_start := new.start;
  opens timestamptz := coalesce(start.budget_since, now());
  total numeric;
begin
  if start.budget_amount < 0 then
    raise exception 'an amount under a budget cannot be negative';
  end if;
  perform pg_advisory_xact_lock(hashtextextended(start.budget_key, 0));
  insert into onceover.budgets values (start.budget_key, opens,
      onceover.budget_spent(start.budget_key, opens) + case when new.dispatched_at > opens then start.budget_amount else 0 end)
    on conflict (key) do update set since = excluded.since, spent = excluded.spent
    returning spent into total;
  if total > start.budget_max then
    raise exception 'over budget' using errcode = 'OB001';
  end if;
  return new;
end $$;
create trigger hold_budget before insert on onceover.running_executions
  for each row when ((new.start).budget_key is not null) execute function onceover.hold_budget();

-- Uses take turns under one lock, the last that a commit takes, so that groups of calls cannot deadlock. The count is
-- read after it, and so includes every earlier commit. The row's own lock orders the use against a revocation.
create or replace function onceover.use_allowance() returns trigger language plpgsql as $$
declare
  start onceover.execution_start := new.start;
begin
  perform pg_advisory_xact_lock(hashtextextended('onceover allowances', 0));
  perform from onceover.allowances where id = start.allowance_id and revoked_at is null for share;
  if not found or start.allowance_until <= clock_timestamp() then
    raise exception 'the allowance has ended' using errcode = 'OA001';
  end if;
  if start.allowance_calls is not null then
    if (select count(*) from onceover.executions where allowance_id = start.allowance_id) > start.allowance_calls then
      raise exception 'the allowance is used up' using errcode = 'OA001';
    end if;
  end if;
  return null;
end $$;
create constraint trigger use_allowance after insert on onceover.running_executions deferrable initially deferred
  for each row when ((new.start).allowance_id is not null) execute function onceover.use_allowance();

create trigger list_labels after insert or update of labels on onceover.running_executions
  for each row when (new.labels is not null) execute function onceover.list_labels();
