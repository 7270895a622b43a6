-- The account that each user has connected at a server with `credentials: per-user`.
create table onceover.user_accounts (
  tenant_id text not null,
  server text not null,
  -- The value of the person claim.
  person text not null,
  -- New each time that the user connects, and the same across refreshes of the token.
  id uuid not null,
  -- The account's name and its credential, encrypted.
  body bytea not null,
  connected_at timestamptz not null default now(),
  locked_by uuid,
  locked_until timestamptz,
  primary key (tenant_id, server, person)
);
