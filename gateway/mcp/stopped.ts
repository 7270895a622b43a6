import { stopped, STORE_UNAVAILABLE } from "../../sdk/authority/reasons.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import { readStop } from "../../sdk/store/stops.ts";
import type { Endpoint } from "./endpoint.ts";
import { OWN_ERROR, RpcError } from "./rpc.ts";

/** A read has no commit for a stop to guard, so it asks. If the database cannot say, the read is refused. */
export async function requireNotStopped({ relay, agent }: Endpoint, server: string): Promise<void> {
  const read = { tenant_id: agent.tenant, principal_id: agent.name, server };
  const reason = await readStop(relay.authority.store.database, read).then(
    (scope) => scope && stopped(scope),
    (error: unknown) => {
      if (error instanceof StoreUnavailable) return STORE_UNAVAILABLE;
      throw error;
    },
  );
  if (!reason) return;
  const { code, message } = reason;
  const number = code === "stopped" ? OWN_ERROR.denied : OWN_ERROR.unavailable;
  throw new RpcError(number, `ONCEOVER BLOCKED reason_codes=${code}\n${message}`, { reason_codes: [code] });
}
