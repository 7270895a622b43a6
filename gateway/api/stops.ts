import { z } from "zod";
import type { Approver } from "../../sdk/authority/authority.ts";
import { liftStop, stop, type StopTarget } from "../../sdk/authority/stop.ts";
import { NotFound } from "../../sdk/errors.ts";
import { readHistory } from "../../sdk/store/read-history.ts";
import { listStops, STOP_SCOPES } from "../../sdk/store/stops.ts";
import type { Relay } from "../relay/relay.ts";
import { note, route, type Route } from "./route.ts";
import { searchText } from "./search-text.ts";

const target = z.strictObject({
  scope: z.enum(STOP_SCOPES),
  name: searchText.describe("Of the agent or the server. Left out for `all`."),
});

const NAMING = "give a name with scope agent or server, and none with scope all";
const isNamedRightly = ({ scope, name }: StopTarget): boolean => (scope === "all") === (name === undefined);

const stopView = z.object({
  scope: z.enum(STOP_SCOPES),
  name: z.string().nullable(),
  stopped_by: z.string(),
  note: z.string().nullable(),
  since: z.iso.datetime(),
});

export type StopView = z.infer<typeof stopView>;

const inForce = z.object({ items: z.array(stopView).describe("Every stop that is now in force."), next: z.null() });

async function stopsOf({ authority }: Relay, { tenant }: Approver): Promise<z.infer<typeof inForce>> {
  const items = (await listStops(authority.store.database, tenant)).map((row) => ({
    scope: row.scope,
    name: row.name || null,
    stopped_by: row.stopped_by,
    note: row.note?.toString() ?? null,
    since: row.since.toISOString(),
  }));
  return { items, next: null };
}

/** A misspelt name would stop nothing and look like success, so it must be configured or have been seen in a call. */
export async function stopKnown(relay: Relay, admin: Approver, wanted: StopTarget, why?: string): Promise<void> {
  const { authority, settings } = relay;
  const { scope, name = "" } = wanted;
  const isKnown =
    scope === "all" ||
    (scope === "server"
      ? settings.servers.get(name)?.tenants.includes(admin.tenant)
      : settings.agents.get(name)?.tenant === admin.tenant ||
        settings.sso?.agents?.named.has(name) ||
        (await readHistory(authority.store.database, admin.tenant, { words: [], agent: name }, { limit: 0 })).more);
  if (!isKnown) throw new NotFound(`unknown_${scope}`, `this tenant has no ${scope} named ${JSON.stringify(name)}`);
  await stop(authority, admin, wanted, why);
}

export const stopRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/stops",
    who: "approver",
    summary: "List the stops that are in force.",
    answers: inForce,
    handle: ({ relay, caller }) => stopsOf(relay, caller),
  }),
  route({
    method: "POST",
    path: "/stops",
    who: "admin",
    summary: "Block every further call of an agent, to a server, or of the tenant, on all replicas.",
    body: target.extend({ note }).refine(isNamedRightly, NAMING),
    answers: inForce,
    async handle({ relay, caller, body: { note: why, ...wanted } }) {
      await stopKnown(relay, caller, wanted, why);
      return stopsOf(relay, caller);
    },
  }),
  route({
    method: "POST",
    path: "/stops/lift",
    who: "admin",
    summary: "Lift one stop.",
    body: target.refine(isNamedRightly, NAMING),
    answers: inForce,
    async handle({ relay, caller, body }) {
      await liftStop(relay.authority, caller, body);
      return stopsOf(relay, caller);
    },
  }),
];
