-- A row only points at its enrolment certificate, which says whose key it is. Rows stay after a removal, so that
-- neither a credential nor a code can be enrolled twice.
create table onceover.passkeys (
  tenant_id text not null,
  credential_id text not null,
  approver text not null,
  enrolment_hash text not null,
  code_hash text unique,
  removed boolean not null default false,
  primary key (tenant_id, credential_id)
);

-- Removals are read from the certificates, so that editing a row above brings no passkey back.
create index passkey_removals on onceover.certificates (tenant_id)
  where kind = 'trust_change' and position('"type":"passkey_removed"'::bytea in body) > 0;
