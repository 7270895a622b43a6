/** The names of tools and prompts at `/mcp`, where all servers share one list. */
import { sha256 } from "../../sdk/keys/sha256.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import { serversOf, type Endpoint } from "./endpoint.ts";

/** What model APIs accept. */
const MAX_NAME = 64;
const MAX_PREFIX = 40;
const HASH = 8;

/** `<server>__<name>`. Where that is too long or has other characters, it is cut and ends in a hash of the name. */
export function exposedName({ only }: Endpoint, server: string, name: string): string {
  if (only !== undefined) return name;
  const prefix = prefixOf(server);
  if (prefix.length + name.length <= MAX_NAME && /^[\w-]+$/.test(name)) return prefix + name;
  const readable = name.replace(/[^\w-]/g, "_").slice(0, MAX_NAME - prefix.length - HASH - 1);
  return `${prefix}${readable}_${sha256(name).slice(0, HASH)}`;
}

/** Whether a name may be one that `exposedName` cut, so that the server's list is needed to tell what it stands for. */
export function mayBeCut({ only }: Endpoint, name: string): boolean {
  return only === undefined && /_[0-9a-f]{8}$/.test(name);
}

/** The server that an exposed name belongs to, and the rest of the name. */
export function splitName(endpoint: Endpoint, exposed: string): { server: UpstreamSettings; name: string } | undefined {
  for (const server of serversOf(endpoint)) {
    if (endpoint.only !== undefined) return { server, name: exposed };
    const prefix = [`${server.name}__`, prefixOf(server.name)].find((start) => exposed.startsWith(start));
    if (prefix) return { server, name: exposed.slice(prefix.length) };
  }
  return undefined;
}

function prefixOf(server: string): string {
  if (server.length <= MAX_PREFIX) return `${server}__`;
  return `${server.slice(0, MAX_PREFIX - HASH - 1)}-${sha256(server).slice(0, HASH)}__`;
}
