/** Stopping an agent, a server or a whole tenant, and letting it go on. The dispatch commit is what enforces a stop. */
import { Conflict, Forbidden } from "../errors.ts";
import type { Signed } from "../keys/keyring.ts";
import { deleteStop, insertStop, outwaitDispatches, type StopKey, type StopScope } from "../store/stops.ts";
import type { Approver, Authority } from "./authority.ts";
import { checkName } from "./call.ts";
import { header } from "./certify.ts";
import { noteBytes } from "./review.ts";

export interface StopTarget {
  readonly scope: StopScope;
  /** Of the agent or server. */
  readonly name?: string | undefined;
}

/** Stopping what is stopped is no error: in an emergency, two people may well press the same button. */
export async function stop(authority: Authority, admin: Approver, target: StopTarget, note?: string): Promise<void> {
  const { database, approvals } = authority.store;
  const change = sign(authority, admin, "stop", target);
  const isNew = await insertStop(database, { ...change, stopped_by: admin.name, note: noteBytes(note) });
  if (isNew) authority.log.warn({ tenant: admin.tenant, by: admin.name, stopped: target }, "calls were stopped");
  await outwaitDispatches(database);
  approvals.wakeAll();
}

export async function liftStop(authority: Authority, admin: Approver, target: StopTarget): Promise<void> {
  if (!(await deleteStop(authority.store.database, sign(authority, admin, "stop_lifted", target)))) {
    throw new Conflict("not_stopped", "no such stop is in force");
  }
  authority.log.warn({ tenant: admin.tenant, by: admin.name, stopped: target }, "a stop was lifted");
}

function sign(
  authority: Authority,
  admin: Approver,
  type: "stop" | "stop_lifted",
  { scope, name: given }: StopTarget,
): StopKey & Signed<"trust_change"> {
  if (!admin.admin) throw new Forbidden("forbidden", "only an admin may stop calls, or lift a stop");
  const name = scope === "all" ? null : checkName(given, `the ${scope}'s name`);
  const signed = authority.keyring.sign<"trust_change">({
    ...header(authority, admin.tenant),
    kind: "trust_change",
    change: { type, scope, name, approver: { id: admin.name, method: admin.method } },
  });
  return { ...signed, tenant_id: admin.tenant, scope, name: name ?? "" };
}
