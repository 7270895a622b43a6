alter table onceover.executions
  -- A keyed hash of the business key, and which attempt under that key this is. Two calls cannot both be the next one.
  add column once_key text collate "C",
  add column once_attempt integer,
  add column budget_key text collate "C",
  add column budget_amount numeric check (budget_amount >= 0),
  -- The sum that this call had to stay within, from budget_since on. Null if a person let it go over.
  add column budget_max numeric,
  add column budget_since timestamptz;
create unique index executions_one_per_attempt on onceover.executions (once_key, once_attempt) where once_key is not null;
create index executions_of_budget on onceover.executions (budget_key, dispatched_at) where budget_key is not null;

-- Set by a denial, which then holds for every call with that business key.
alter table onceover.approvals add column once_key text collate "C";
create index approvals_denials_by_key on onceover.approvals (once_key) where once_key is not null;

-- Only a call that is known not to have run gives its amount back.
create function onceover.budget_spent(key text, since timestamptz) returns numeric language sql as $$
  select coalesce(sum(budget_amount), 0) from onceover.executions
  where budget_key = key collate "C" and dispatched_at > since and outcome <> 'NOT_DISPATCHED'
    and (resolution is distinct from 'not_executed' or late_outcome in ('SUCCEEDED', 'FAILED'))
$$;

-- The lock lasts until the commit, and the sum is read after it is taken, so it includes every commit before this one.
create function onceover.hold_budget() returns trigger language plpgsql as $$
begin
  perform pg_advisory_xact_lock(hashtextextended(new.budget_key, 0));
  if new.budget_max is not null and onceover.budget_spent(new.budget_key, new.budget_since) > new.budget_max then
    raise exception 'over budget' using errcode = 'OB001';
  end if;
  return null;
end $$;

create trigger hold_budget after insert on onceover.executions
  for each row when (new.budget_key is not null) execute function onceover.hold_budget();
