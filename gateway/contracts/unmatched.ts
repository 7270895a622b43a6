import { EMPTY_OBJECT } from "../../sdk/binding/raw-json.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Upstreams } from "../upstream/upstreams.ts";

/** The tools that have a contract and that the server, as far as it has been heard from, does not list. */
export function unmatchedContracts(upstreams: Upstreams, server: UpstreamSettings): string[] {
  const lists = server.tenants.flatMap((tenant) => {
    const nobody = { tenant, agent: "", session: undefined, capabilities: EMPTY_OBJECT, roots: undefined };
    return upstreams.connection(server, nobody).catalog?.tools ?? [];
  });
  return [...server.contracts.keys()].filter((tool) => lists.length > 0 && !lists.some((tools) => tools.has(tool)));
}
