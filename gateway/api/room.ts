import type { Actions } from "../../sdk/features/actions.ts";
import type { Queries } from "../../sdk/queries/queries.ts";
import type { AuthRoom } from "../auth/room.ts";
import type { PressRoom } from "../notify/room.ts";
import type { Relay } from "../relay/relay.ts";
import type { StoredCalls } from "../relay/stored-calls.ts";
import type { Room } from "../room.ts";
import type { Trust } from "../trust/trust.ts";
import type { Upstreams } from "../upstream/upstreams.ts";
import type { UsersRoom } from "../users/room.ts";
import type { PrepareTicket } from "./hooks.ts";

/** What people see and do. It is all that the console has, so no page can send a call. */
export interface ReviewRoom extends Room {
  readonly auth: AuthRoom;
  readonly users: UsersRoom;
  readonly queries: Queries;
  readonly actions: Actions;
  readonly storedCalls: StoredCalls;
  readonly trust: Pick<Trust, "of">;
}

/** The HTTP API also serves agents, and logs in to servers. */
export interface ApiRoom extends ReviewRoom {
  readonly relay: Relay;
  readonly upstreams: Pick<Upstreams, "status" | "beginLogin" | "finishLogin">;
  /** Only the service has it. */
  readonly prepareTicket: PrepareTicket | undefined;
}

export type SlackRoom = PressRoom;
