import type { Allowed } from "../../sdk/authority/decision.ts";
import type { RawJson } from "../../sdk/binding/raw-json.ts";
import type { Bound } from "./bind.ts";
import type { Inputs } from "./inputs.ts";
import type { Peer } from "./peer.ts";

/** What the caller can take in place of a final answer. */
export interface Manner {
  readonly takesRounds?: boolean;
  readonly takesTasks?: boolean;
  /** The `task` param of a client that knows whether it wants one: null if it does not. */
  readonly task?: RawJson | null | undefined;
}

/** One request of an execution, with the commit that permits it. */
export interface Flight {
  readonly peer: Peer;
  readonly bound: Bound;
  readonly manner: Manner;
  readonly permit: Allowed;
  readonly round: number;
  readonly inputs?: Inputs;
}
