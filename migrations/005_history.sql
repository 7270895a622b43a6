alter table onceover.approvals
  -- When it was granted or denied.
  add column decided_at timestamptz,
  -- On a denial: the request for the edited call that a person put in its place.
  add column replaced_by uuid;
create index approvals_replaced on onceover.approvals (replaced_by) where replaced_by is not null;
create index approvals_unspent on onceover.approvals (tenant_id, id) where status <> 'consumed';

-- What history shows of each BLOCK that did not leave its call waiting. id is the one in the certificate.
create table onceover.blocks (
  id uuid primary key,
  tenant_id text not null,
  principal_id text not null,
  server text not null,
  tool text not null,
  -- Separated by spaces.
  reason_codes text not null,
  approval_id uuid,
  content_hash text not null,
  -- Encrypted: arguments that were tried under an approval of others. Purged with that approval's.
  request bytea
);
create index blocks_listed on onceover.blocks (tenant_id, id);
create index blocks_with_arguments on onceover.blocks (approval_id) where request is not null;

-- A kind of call is an agent, a server and a tool. There are few kinds and many calls, so a search reads one row of
-- each kind and then only the calls of those that match. It is a hash so that no name is too long for the index.
create function onceover.kind_of(agent text, server text, tool text) returns bigint
  language sql immutable parallel safe
  as $$ select pg_catalog.hashtextextended(agent || chr(31) || server || chr(31) || tool, 0) $$;
create index approvals_by_kind on onceover.approvals (tenant_id, onceover.kind_of(principal_id, server, tool), id);
create index executions_by_kind on onceover.executions (tenant_id, onceover.kind_of(principal_id, server, tool), id);
create index blocks_by_kind on onceover.blocks
  (tenant_id, onceover.kind_of(principal_id, server, tool || ' ' || reason_codes), id);

create index executions_by_intent on onceover.executions (intent_key, id) where not repeatable;
