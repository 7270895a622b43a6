import type { Calls } from "../../sdk/features/calls.ts";
import type { Vault } from "../../sdk/keys/vault.ts";
import type { Queries } from "../../sdk/queries/queries.ts";
import type { Lifetime, Room } from "../room.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { Trust } from "../trust/trust.ts";
import type { Upstreams } from "../upstream/upstreams.ts";
import type { Tasks } from "./tasks.ts";

/** All that relaying a call needs. The functions of this folder take it as their first argument. */
export interface Relay extends Room {
  readonly calls: Calls;
  readonly queries: Pick<Queries, "readApproval" | "findApproval" | "unsealRequest" | "findExecution" | "readStop">;
  readonly vault: Vault;
  readonly lifetime: Lifetime;
  readonly upstreams: Upstreams;
  readonly trust: Trust;
  /** Those of every config since the start, and the tokens that servers were issued. */
  readonly secrets: Secrets;
  readonly tasks: Tasks;
  /** Each is called after the settings have been replaced. */
  readonly reloads: Set<() => void>;
  /** Each is called when an agent may have lost its credential: after a reload, and when a connection has ended. */
  readonly withdrawals: Set<() => void>;
  /** Work that a gateway finishes before it stops. */
  readonly running: Set<Promise<unknown>>;
}

export async function track<Value>(relay: Relay, work: Promise<Value>): Promise<Value> {
  relay.running.add(work);
  try {
    return await work;
  } finally {
    relay.running.delete(work);
  }
}
