-- One row for each log. A tenant has one that is open, and one more that is closed for each restore.
create table onceover.logs (
  tenant_id text not null,
  epoch integer not null,
  closed boolean not null default false,
  -- The newest signed checkpoint. Appending replaces it, and only if it is the one that was built upon.
  checkpoint text not null,
  -- The rotations and revocations that need no further certificate in this log.
  key_events text[] not null,
  primary key (tenant_id, epoch)
);
create unique index logs_one_open_per_tenant on onceover.logs (tenant_id) where not closed;

create table onceover.log_entries (
  index bigint not null,
  -- The certificate's. It stands in one place of one log.
  seq bigint not null unique,
  epoch integer not null,
  tenant_id text not null,
  -- 32 bytes for each subtree that this leaf completes, from the leaf's own hash up: every node that a proof can need.
  hashes bytea not null,
  primary key (tenant_id, epoch, index)
);

-- Certificates with no place yet. A high-water mark would not do: a smaller seq can commit after a greater one.
create table onceover.log_queue (
  seq bigint not null,
  tenant_id text not null,
  primary key (tenant_id, seq)
);
insert into onceover.log_queue (seq, tenant_id) select seq, tenant_id from onceover.certificates;

-- Has a row once a gateway has found this database to be behind a checkpoint, or forked from it.
create table onceover.halt (
  only_row boolean primary key default true check (only_row),
  reason text not null
);

-- Every transition stores a certificate, so refusing here stops them all, on every replica.
create function onceover.enqueue_certificates() returns trigger language plpgsql as $$
begin
  if exists (select from onceover.halt where only_row) then
    raise exception 'it is older than its own evidence; see "onceover evidence recover --help"';
  end if;
  insert into onceover.log_queue (seq, tenant_id) select seq, tenant_id from inserted;
  return null;
end
$$;

create trigger enqueue after insert on onceover.certificates
  referencing new table as inserted for each statement execute function onceover.enqueue_certificates();
