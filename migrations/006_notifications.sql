-- The caller's session, for telling receivers which workflow an execution belongs to.
alter table onceover.executions add column session_id bytea;

-- Who wants to hear of what. Gateways write these from their config, and one that no gateway has named for a day goes.
create table onceover.receivers (
  tenant_id text not null,
  name text not null,
  events text[] not null,
  seen_at timestamptz not null default now(),
  checkpoint_at timestamptz not null default now(),
  primary key (tenant_id, name)
);

create table onceover.outbox (
  id uuid primary key default gen_random_uuid(),
  tenant_id text not null,
  receiver text not null,
  event text not null,
  -- An approval's or an execution's id, or a server's name.
  subject text not null,
  created_at timestamptz not null default clock_timestamp(),
  attempts integer not null default 0,
  due_at timestamptz not null default clock_timestamp(),
  foreign key (tenant_id, receiver) references onceover.receivers on delete cascade
);
create index outbox_due on onceover.outbox (tenant_id, receiver, due_at);

create table onceover.slack_messages (
  approval_id uuid not null references onceover.approvals,
  receiver text not null,
  channel text not null,
  ts text not null,
  primary key (approval_id, receiver)
);

create function onceover.announce(tenant text, what text, about text) returns void language sql as $$
  insert into onceover.outbox (tenant_id, receiver, event, subject)
  select tenant_id, name, what, about from onceover.receivers where tenant_id = tenant and what = any (events)
$$;

-- Triggers put each event in the commit of the change that it reports, whichever statement makes that change.
create function onceover.announce_approval() returns trigger language plpgsql as $$
begin
  perform onceover.announce(
    new.tenant_id,
    'approval.' || case new.status when 'pending' then 'requested' when 'approved' then 'granted' else new.status end,
    new.id::text);
  return null;
end $$;

create trigger announce_request after insert on onceover.approvals
  for each row execute function onceover.announce_approval();
create trigger announce_decision after update of status on onceover.approvals
  for each row when (old.status <> new.status and new.status <> 'consumed')
  execute function onceover.announce_approval();

create function onceover.announce_execution() returns trigger language plpgsql as $$
begin
  perform onceover.announce(new.tenant_id, tg_argv[0], new.id::text);
  return null;
end $$;

create trigger announce_unknown after update of outcome on onceover.executions
  for each row when (new.outcome = 'OUTCOME_UNKNOWN' and old.outcome <> new.outcome and not new.repeatable)
  execute function onceover.announce_execution('execution.outcome_unknown');
create trigger announce_contradiction after update of late_outcome on onceover.executions
  for each row when (old.late_outcome is null and (new.late_outcome = 'NOT_DISPATCHED') <> (new.resolution = 'not_executed'))
  execute function onceover.announce_execution('execution.contradicted');
