-- Unlogged, so that counting a call costs no flush. A crash of the database only refills the buckets.
create unlogged table onceover.rates (
  key text collate "C" primary key,
  -- When the bucket will be full again, in milliseconds since the epoch.
  full_at float8 not null,
  -- How many of the calls that last asked were let through.
  granted integer not null
);
