-- labels is a call's labels by name, for lists and searches. A label that has no value yet, or never got one, is null.
-- retention is that of the call's rule when the call was made. Null means the gateway's own.
alter table onceover.approvals add column labels json, add column retention interval;
alter table onceover.blocks add column labels json;
alter table onceover.executions add column labels json, add column retention interval,
  -- Encrypted: what the outcome's labels are made from, so that editing a row cannot get another label signed.
  add column labelling bytea;

-- label is name=value, and id is that of an execution, an approval or a block.
create table onceover.labels (
  tenant_id text not null,
  label text collate "C" not null,
  id uuid not null,
  primary key (tenant_id, label, id)
);

create function onceover.list_labels() returns trigger language plpgsql as $$
begin
  insert into onceover.labels (tenant_id, label, id)
  select new.tenant_id, key || '=' || value, new.id from json_each_text(new.labels) where value is not null
  on conflict do nothing;
  return null;
end $$;

create trigger list_labels after insert on onceover.approvals
  for each row when (new.labels is not null) execute function onceover.list_labels();
create trigger list_labels after insert on onceover.blocks
  for each row when (new.labels is not null) execute function onceover.list_labels();
create trigger list_labels after insert or update of labels on onceover.executions
  for each row when (new.labels is not null) execute function onceover.list_labels();

-- Apart, so that the purge never steps over rows that their rule keeps for longer.
drop index onceover.approvals_to_purge, onceover.executions_to_purge;
create index approvals_to_purge on onceover.approvals (coalesce(ended_at, expires_at))
  where request is not null and retention is null;
create index approvals_to_purge_by_rule on onceover.approvals ((timezone('UTC', coalesce(ended_at, expires_at)) + retention))
  where request is not null and retention is not null;
create index executions_to_purge on onceover.executions (ended_at) where result is not null and retention is null;
create index executions_to_purge_by_rule on onceover.executions ((timezone('UTC', ended_at) + retention))
  where result is not null and retention is not null;
