-- What each tenant has pinned of each server, and what the gateways have seen of it since.
create table onceover.pins (
  tenant_id text not null,
  server text not null,
  version integer not null,
  -- Sealed with the deployment's key for this tenant, server and version, so that one written by anyone else does not open.
  body bytea not null,
  -- Copied from the body for the commit of a call to check. Editing them can block a call, and cannot pin anything.
  all_withheld boolean not null,
  withheld_tools text[] not null,
  primary key (tenant_id, server)
);
