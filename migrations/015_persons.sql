-- Several people's agents may share one name. This is a hash of the person whom a call was made for, by which each is
-- shown only their own. Null for a call that was made for nobody, and for those made before this migration.
alter table onceover.approvals add column person_key text;
alter table onceover.executions add column person_key text;

-- By the time that a late answer comes, the request that renewed its call may itself have been spent and renewed.
create or replace function onceover.end_renewal() returns trigger language plpgsql as $$
begin
  update onceover.approvals set status = 'expired', expires_at = clock_timestamp(), version = version + 1
    where call_key = new.call_key and status in ('pending', 'approved');
  return null;
end $$;
