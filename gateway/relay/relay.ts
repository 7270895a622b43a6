import type { Logger } from "pino";
import type { Authority } from "../../sdk/authority/authority.ts";
import type { InFlight } from "../../sdk/in-flight.ts";
import type { Settings } from "../config/settings.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { Trust } from "../trust/trust.ts";
import type { Upstreams } from "../upstream/upstreams.ts";
import type { Pace } from "./pace.ts";
import type { Tasks } from "./tasks.ts";

/** All that relaying a call needs. The functions of this folder take it as their first argument. */
export interface Relay {
  /** Replaced whole on a reload. */
  settings: Settings;
  readonly authority: Authority;
  readonly upstreams: Upstreams;
  readonly trust: Trust;
  /** Those of every config since the start, and the tokens that servers were issued. */
  readonly secrets: Secrets;
  readonly tasks: Tasks;
  readonly pace: Pace;
  readonly log: Logger;
  /** Each is called after the settings have been replaced. */
  readonly reloads: Set<() => void>;
  /** Work that a gateway finishes before it stops. */
  readonly running: InFlight<Promise<unknown>>;
}

export async function track<Value>(relay: Relay, work: Promise<Value>): Promise<Value> {
  const key = relay.running.add(work);
  try {
    return await work;
  } finally {
    relay.running.delete(key);
  }
}
