/** What can happen to an execution between its start and its end. */
import type { Database } from "./database.ts";
import { INSERT_CERTIFICATE, type CertificateColumns } from "./rows.ts";
import { stopOver } from "./stops.ts";

export interface Interim {
  readonly id: string;
  readonly round: number;
  readonly interim: Uint8Array | null;
  /** Null hands the execution to no gateway: any of them may run its next round. */
  readonly gatewayId: string | null;
  readonly deadline: Date;
}

const interimStatement = {
  name: "save_interim",
  text: `
    update onceover.executions set interim = $3, gateway_id = $4, deadline = $5, version = version + 1
    where id = $1 and round = $2 and outcome_hash is null
    returning 1`,
};

export async function saveInterim(database: Database, row: Interim): Promise<boolean> {
  const values = [row.id, row.round, row.interim, row.gatewayId, row.deadline];
  return (await database.query(interimStatement, values)).length > 0;
}

export interface RoundStart extends CertificateColumns {
  readonly id: string;
  readonly round: number;
  readonly gatewayId: string;
  readonly deadline: Date;
}

const roundStatement = {
  name: "start_round",
  text: `
    with started as (
      update onceover.executions set round = $2, gateway_id = $3, deadline = $4, interim = null, version = version + 1
      where id = $1 and round = $2 - 1 and outcome_hash is null
        and ${stopOver("executions.tenant_id", "executions.principal_id", "executions.server")} is null
      returning id, tenant_id, principal_id, approval_id
    )
    ${INSERT_CERTIFICATE}
    select $5, tenant_id, principal_id, 'mcp_execution', approval_id, id, $6 from started
    returning 1`,
};

/** Each round starts once, and only after the one before it. */
export async function startRound(database: Database, row: RoundStart): Promise<boolean> {
  const values = [row.id, row.round, row.gatewayId, row.deadline, row.content_hash, row.body];
  return (await database.query(roundStatement, values)).length > 0;
}
