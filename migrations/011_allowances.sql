-- These rows only lead to the certificate. An allowance's terms are read from that, and its uses are counted in executions.
create table onceover.allowances (
  id uuid primary key,
  tenant_id text not null,
  principal_id text not null,
  server text not null,
  tool text not null,
  content_hash text collate "C" not null,
  -- Encrypted: the condition's text and the note. Null once purged.
  words bytea,
  calls integer,
  expires_at timestamptz not null,
  revoked_at timestamptz,
  revoked_by text
);
create index allowances_in_force on onceover.allowances
  (tenant_id, onceover.kind_of(principal_id, server, tool), expires_at) where revoked_at is null;
create index allowances_listed on onceover.allowances (tenant_id, id);
create index allowances_to_purge on onceover.allowances (coalesce(revoked_at, expires_at)) where words is not null;

-- A request that an allowance lets go is stored as 'approved' with no grant, so it stays the one open request of its call.
alter table onceover.approvals
  add column allowance_id uuid,
  drop constraint approvals_check,
  add constraint approvals_have_grounds
    check (grant_hash is not null or allowance_id is not null or status not in ('approved', 'consumed')) not valid;
create index approvals_let_go on onceover.approvals (allowance_id) where allowance_id is not null and status = 'approved';

alter table onceover.executions
  add column allowance_id uuid,
  -- The count and the end that the allowance's certificate gives.
  add column allowance_calls integer,
  add column allowance_until timestamptz,
  -- The request that was open for this call when the allowance let it run. Nobody approved it.
  add column request_id uuid,
  -- The request that a person opened for the same call, on resolving this one as not executed.
  add column renewed_as uuid;
create index executions_of_allowance on onceover.executions (allowance_id) where allowance_id is not null;
create unique index executions_one_per_request on onceover.executions (request_id) where request_id is not null;

-- Uses take turns under one lock, the last that a commit takes, so that groups of calls cannot deadlock. The count is
-- read after it, and so includes every earlier commit. The row's own lock orders the use against a revocation.
create function onceover.use_allowance() returns trigger language plpgsql as $$
begin
  perform pg_advisory_xact_lock(hashtextextended('onceover allowances', 0));
  perform from onceover.allowances where id = new.allowance_id and revoked_at is null for share;
  if not found or new.allowance_until <= clock_timestamp() then
    raise exception 'the allowance has ended' using errcode = 'OA001';
  end if;
  if new.allowance_calls is not null then
    if (select count(*) from onceover.executions where allowance_id = new.allowance_id) > new.allowance_calls then
      raise exception 'the allowance is used up' using errcode = 'OA001';
    end if;
  end if;
  if new.request_id is not null then
    update onceover.approvals
      set status = 'consumed', allowance_id = new.allowance_id, ended_at = clock_timestamp(), version = version + 1
      where id = new.request_id and status in ('pending', 'approved') and grant_hash is null;
    if not found then
      raise exception 'the request has been decided' using errcode = 'OA001';
    end if;
  end if;
  return null;
end $$;

create constraint trigger use_allowance after insert on onceover.executions deferrable initially deferred
  for each row when (new.allowance_id is not null) execute function onceover.use_allowance();

-- A call was approved again because it had not run. If it turns out that it had, that approval ends in the same commit.
create function onceover.end_renewal() returns trigger language plpgsql as $$
begin
  update onceover.approvals set status = 'expired', expires_at = clock_timestamp(), version = version + 1
    where id = new.renewed_as and status in ('pending', 'approved');
  return null;
end $$;

create trigger end_renewal after update of resolution, late_outcome, renewed_as on onceover.executions
  for each row when (new.renewed_as is not null and (new.resolution = 'executed' or new.late_outcome in ('SUCCEEDED', 'FAILED')))
  execute function onceover.end_renewal();
