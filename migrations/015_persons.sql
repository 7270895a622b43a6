-- Several people's agents may share one name. This is a hash of the person whom a call was made for, by which each is
-- shown only their own. Null for a call that was made for nobody, and for those made before this migration.
alter table onceover.approvals add column person_key text;
alter table onceover.executions add column person_key text;
