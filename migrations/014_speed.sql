-- PostgreSQL parses and plans every check constraint again for each statement. This function holds the same
-- conditions, and is compiled once for each connection.
-- The rows that are there have passed the constraints that it replaces, so none is read again.
create function onceover.is_sound_execution(
  run_by text, outcome text, outcome_hash text, resolution text, budget_amount numeric
) returns boolean language plpgsql immutable as $$
begin
  return run_by in ('gateway', 'caller')
    and outcome in ('DISPATCHED', 'SUCCEEDED', 'FAILED', 'NOT_DISPATCHED', 'OUTCOME_UNKNOWN')
    and (outcome_hash is null) = (outcome = 'DISPATCHED')
    and (resolution is null or (resolution in ('executed', 'not_executed') and outcome = 'OUTCOME_UNKNOWN'))
    and (budget_amount is null or budget_amount >= 0);
end $$;

alter table onceover.executions
  drop constraint executions_run_by_check,
  drop constraint executions_outcome_check,
  drop constraint executions_check,
  drop constraint executions_check1,
  drop constraint executions_budget_amount_check,
  add constraint executions_are_sound
    check (onceover.is_sound_execution(run_by, outcome, outcome_hash, resolution, budget_amount)) not valid;

-- A function written in SQL is planned at every call too.
create or replace function onceover.announce(tenant text, what text, about text) returns void language plpgsql as $$
begin
  insert into onceover.outbox (tenant_id, receiver, event, subject)
  select tenant_id, name, what, about from onceover.receivers where tenant_id = tenant and what = any (events);
end $$;

create or replace function onceover.budget_spent(key text, since timestamptz) returns numeric language plpgsql as $$
begin
  return (
    select coalesce(sum(budget_amount), 0) from onceover.executions
    where budget_key = key collate "C" and dispatched_at > since and outcome <> 'NOT_DISPATCHED'
      and (resolution is distinct from 'not_executed' or late_outcome in ('SUCCEEDED', 'FAILED')));
end $$;
