import { pino } from "pino";
import { RawJson } from "../../../sdk/binding/raw-json.ts";
import { topLevel } from "../../config/schema.ts";
import type { UpstreamSettings } from "../../config/settings.ts";
import { Upstreams } from "../../upstream/upstreams.ts";

/** A package runner may have to fetch the server first. */
const WAIT_MS = 60_000;
const CLIENT = { tenant: "default", agent: "init", session: undefined, capabilities: RawJson.of({}), roots: undefined };

/** Starts or contacts the server as the gateway would, reads its tools' definitions, and ends it. */
export async function listTools(server: UpstreamSettings): Promise<unknown[]> {
  const upstreams = new Upstreams({ log: pino({ level: "silent" }) });
  // The connections' own timers do not keep a process alive.
  const keepAlive = setInterval(() => {}, WAIT_MS);
  try {
    upstreams.configure([server], topLevel.parse({}).limits);
    const readiness = await upstreams.connection(server, CLIENT).ready(WAIT_MS);
    if (!readiness.ok) throw new Error(readiness.cause);
    const { tools, toolsError } = readiness.catalog;
    if (toolsError !== undefined) throw new Error(toolsError);
    return [...tools.values()].map(({ definition }): unknown => JSON.parse(definition.text));
  } finally {
    await upstreams.close();
    clearInterval(keepAlive);
  }
}
