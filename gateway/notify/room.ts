import type { Actions } from "../../sdk/features/actions.ts";
import type { Queries } from "../../sdk/queries/queries.ts";
import type { Applied } from "../../sdk/with-context.ts";
import type { Room } from "../room.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type * as outbox from "./outbox.ts";

/** All that it takes to tell receivers what has happened. */
export interface NotifyRoom extends Room {
  readonly secrets: Secrets;
  readonly outbox: Applied<typeof outbox>;
  readonly queries: Pick<
    Queries,
    | "readFeed"
    | "findApproval"
    | "shownRuling"
    | "findApprovalView"
    | "findExecutionView"
    | "readSession"
    | "currentCheckpoint"
  >;
  readonly refreshSlackMessages: (tenant: string) => Promise<void>;
}

/** A chat's buttons also approve and deny. */
export interface PressRoom extends NotifyRoom {
  readonly actions: Pick<Actions, "approve" | "close">;
}
