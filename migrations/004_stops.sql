-- While a row is here, no call that it covers is dispatched. name is empty where the scope is 'all'.
create table onceover.stops (
  tenant_id text not null,
  scope text not null check (scope in ('all', 'agent', 'server')),
  name text not null check ((name = '') = (scope = 'all')),
  stopped_by text not null,
  note bytea,
  since timestamptz not null default clock_timestamp(),
  primary key (tenant_id, scope, name)
);
