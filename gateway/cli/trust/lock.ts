/** `servers lock`. */
import { renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ApiClient } from "../../../sdk/client/api-client.ts";
import { ConfigError, Conflict, messageOf } from "../../../sdk/errors.ts";
import { writeLock } from "../../trust/lock.ts";
import { prettyJson } from "../../../sdk/binding/pretty-json.ts";
import { pinOf, reviewsOf } from "./review.ts";

export function lockFileOf({ lock, config }: { readonly lock?: string; readonly config: string }): string {
  return lock ?? join(dirname(config), "onceover.lock");
}

/** Writes what is pinned, never what is waiting for review. Gives the servers' names. */
export async function lock(api: ApiClient, file: string): Promise<string[]> {
  const pins = await Promise.all((await reviewsOf(api, undefined)).map(({ name }) => pinOf(api, name)));
  const unpinned = pins.filter(({ digest }) => digest === null).map(({ name }) => name);
  if (unpinned.length > 0)
    throw new Conflict("not_pinned", `${unpinned.join(", ")} must be pinned first: run "onceover servers review"`);
  const servers = pins.map(({ name, definitions }) => {
    return [name, definitions.map((one) => ({ ...one, profile: one.listed_to === "all" ? null : "some" }))] as const;
  });
  try {
    writeFileSync(`${file}.new`, `${prettyJson(writeLock(new Map(servers)))}\n`);
    renameSync(`${file}.new`, file);
  } catch (error) {
    throw new ConfigError(`cannot write ${file}: ${messageOf(error)}`, "unwritable_file");
  }
  return pins.map(({ name }) => name);
}
