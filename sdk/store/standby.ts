/**
 * A commit counts only once a synchronous standby holds it, where there is one. PostgreSQL hides it until then, unless
 * the wait is cancelled or the server restarts: then everyone sees a commit that a failover would lose.
 */
import type pg from "pg";

/**
 * Ends once the standby holds all that this server has shown so far. A deposed primary has no standby, so there it never
 * ends. Only a commit that wrote something waits, and the weakest lock on a row is such a write.
 */
export const WAIT_FOR_STANDBY = `
  do $$ begin
    if current_setting('synchronous_standby_names') <> '' and not current_setting('transaction_read_only')::boolean
      and to_regclass('onceover.deployment') is not null
    then
      set local synchronous_commit = on;
      set local client_min_messages = warning;
      perform from onceover.deployment for key share;
    end if;
  end $$`;

/** PostgreSQL reports a cancelled wait as a success, with a warning. That is known by its source, as its text is translated. */
export async function confirmed(client: pg.PoolClient, query: pg.QueryConfig): Promise<pg.QueryResult> {
  let wasCancelled = false;
  const hear = ({ routine }: { readonly routine?: string | undefined }): void => {
    wasCancelled ||= routine === "SyncRepWaitForLSN";
  };
  client.on("notice", hear);
  try {
    const result = await client.query(query);
    if (wasCancelled) throw new Error("its wait for the standby was cancelled");
    return result;
  } finally {
    client.off("notice", hear);
  }
}
