import type { SignOn } from "../evidence/certificate.ts";
import type { InFlight } from "../in-flight.ts";
import type { Keyring } from "../keys/keyring.ts";
import type { Log } from "../logger.ts";
import type { Policy } from "../policy/policy.ts";
import type { Person } from "../policy/quorum.ts";
import type { Rate } from "../policy/rate.ts";
import type { Heartbeat } from "../store/leases.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { RefusalBudget } from "./refusal-budget.ts";

/** What an operator may change while calls are under way. Each decision reads it afresh. */
export interface Rulebook {
  readonly policy: Policy;
  /** Who may approve for a tenant today. The vote of someone who is no longer found does not count. */
  readonly findPerson: (tenant: string, name: string, signOn?: SignOn) => Person | undefined;
  /** The limits that are set on a call's agent and server. Its rule may have one too. */
  readonly ratesOf: (call: CallColumns) => { readonly agent?: Rate | undefined; readonly server?: Rate | undefined };
  /** How many of one agent's refusals are stored. */
  readonly refusals: Rate;
  readonly nesting: number;
  readonly pendingApprovals: number;
  /** Milliseconds for which arguments and results are kept once nothing depends on them. */
  readonly retention: number;
  /** Whether this text, in a call to this server or in its result, holds what no certificate may show. */
  readonly isSecret?: (text: string, server: string) => boolean;
}

/** All that deciding and signing needs. The functions of this folder take it as their first argument. */
export interface Authority {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly log: Log;
  /** Names this process in leases. */
  readonly gatewayId: string;
  /** Milliseconds of silence after which this process's running calls are given up. */
  readonly lease: number;
  readonly heartbeat: Heartbeat;
  rulebook: Rulebook;
  /** For each tenant, the digest of the last policy that this process archived. */
  readonly adopted: Map<string, string>;
  readonly refusals: RefusalBudget;
  /** Outcomes that are not committed yet. */
  readonly recording: InFlight<Promise<unknown>>;
  /** Set when the process is about to stop: calls no longer wait for a person. */
  draining: boolean;
  /** Fires when the authority closes. */
  readonly closed: AbortSignal;
  close(): Promise<void>;
}

/** Someone who has proved that they may approve. Only a front door makes one, and never from an agent's credential. */
export interface Approver extends Person {
  readonly tenant: string;
  readonly admin: boolean;
  /** How they signed in. */
  readonly method: string;
  /** Signed into their vote, so that any replica can tell later which groups it counts for. */
  readonly signOn?: SignOn;
}
