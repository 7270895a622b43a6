/**
 * A result that no caller got is kept for the next identical call, which is taken to be a retry. But after "write A"
 * is cancelled and "write B" runs, "write A" is a new call, and the kept result would say that the file holds A.
 */
import { markDelivered } from "../store/delivery.ts";
import { readOvertaken } from "../store/read-overtaken.ts";
import type { Authority } from "./authority.ts";
import type { Call } from "./call.ts";
import type { Position } from "./rations.ts";

/** Under `replay: latest`, gives up a kept result that a later call has overtaken. True means: look again. */
export async function dropOvertaken(
  { store: { database } }: Authority,
  { columns, tool }: Call,
  { verdict, standing: { holder, consumer } }: Position,
): Promise<boolean> {
  // A caller that names the approval asks for that very execution's result.
  if (!holder?.undelivered || consumer || !("terms" in verdict)) return false;
  const replay = verdict.replay ?? (tool.annotations.idempotentHint === true ? "latest" : "always");
  if (replay === "always" || !(await readOvertaken(database, columns, holder.id))) return false;
  await markDelivered(database, holder.id);
  return true;
}
