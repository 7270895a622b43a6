/** Which gateways are alive, and which executions nobody is going to finish. */
import type { Database } from "./database.ts";
import { EXECUTION_COLUMNS, type ExecutionRow } from "./rows.ts";

const renew = {
  name: "renew_lease",
  text: `
    insert into onceover.gateways (id, lease_until) values ($1, clock_timestamp() + $2 * interval '1 millisecond')
    on conflict (id) do update set lease_until = excluded.lease_until`,
};

export async function renewLease(database: Database, gatewayId: string, lease: number): Promise<void> {
  await database.query(renew, [gatewayId, lease]);
}

export async function endLease(database: Database, gatewayId: string): Promise<void> {
  await database.query("delete from onceover.gateways where id = $1", [gatewayId]);
}

/** Forgets gateways that are long dead. Whoever opens an exclusive store knows that all the others are. */
export async function endDeadLeases(database: Database): Promise<void> {
  await database.query("delete from onceover.gateways where $1 or lease_until < now() - interval '1 day'", [
    database.endpoint.exclusive,
  ]);
}

const abandoned = {
  name: "read_abandoned",
  text: `
    select ${EXECUTION_COLUMNS} from onceover.executions e
    where outcome = 'DISPATCHED' and (
      deadline < clock_timestamp()
      or (gateway_id <> $1 and not exists (
        select from onceover.gateways g where g.id = e.gateway_id and g.lease_until > clock_timestamp())))
    limit 500`,
};

/** Running executions that are overdue, or whose gateway has gone silent. */
export function readAbandoned(database: Database, gatewayId: string): Promise<ExecutionRow[]> {
  return database.query(abandoned, [gatewayId]);
}
