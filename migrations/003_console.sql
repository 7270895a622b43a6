-- Sessions and one-time links. id is a keyed hash of the secret, and body is encrypted under that id, so neither
-- reading nor writing this table lets anyone sign in.
create table onceover.console_passes (
  id text collate "C" primary key,
  -- A keyed hash of the configured approver and token that it stands on. Null where single sign-on vouched.
  credential text,
  body bytea not null,
  expires_at timestamptz not null
);
create index console_passes_by_expiry on onceover.console_passes (expires_at);

create table onceover.sign_in_attempts (
  source text primary key,
  attempts integer not null,
  resets_at timestamptz not null
);
create index sign_in_attempts_by_reset on onceover.sign_in_attempts (resets_at);

-- Whether a first start has printed its sign-in link.
alter table onceover.deployment add column welcomed boolean not null default false;

create index executions_unresolved on onceover.executions (tenant_id, id)
  where outcome = 'OUTCOME_UNKNOWN' and resolution is null and not repeatable;
