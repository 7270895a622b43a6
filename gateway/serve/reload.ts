/** Reads the config again when it changes, or on SIGHUP. A bad edit leaves the old one in force. */
import { statSync, unwatchFile, watchFile } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { ConfigError, messageOf } from "../../sdk/errors.ts";
import { configFiles } from "../config/load.ts";
import type { Settings } from "../config/settings.ts";
import { loadSettingsToDecide } from "../sql/rule-functions.ts";
import type { Gateway } from "./gateway.ts";

const FIXED = ["listen", "database", "dataDir", "keyDir", "lease"] as const satisfies (keyof Settings)[];
/** Polled, because that also sees a file replaced by a rename, through a link, or on a mounted volume. */
const POLL = 300;
/** An editor may write in pieces, and half a policy can be a valid one that allows more. */
const SETTLE = 2 * POLL;

/** Returns the function that stops it. */
export function reloadOnChange(gateway: Gateway, file: string): () => void {
  const { relay } = gateway;
  let watched: string[] = [];
  let timer: NodeJS.Timeout | undefined;

  const reload = (): void => void load();

  async function load(): Promise<void> {
    try {
      const next = await loadSettingsToDecide(file);
      const changed = FIXED.filter((key) => !isDeepStrictEqual(next[key], relay.settings[key]));
      if (changed.length > 0) throw new ConfigError(`${changed.join(" and ")} can change only with a restart`);
      gateway.apply(next);
      relay.log.info({ policy: next.policy.digest }, "the config was reloaded");
    } catch (error) {
      relay.log.error({ cause: messageOf(error) }, "the config was not reloaded, and the old one stays in force");
    }
    watch(configFiles(file));
  }

  function changed(): void {
    clearTimeout(timer);
    timer = setTimeout(reload, SETTLE);
  }

  function watch(files: string[]): void {
    for (const path of watched) if (!files.includes(path)) unwatchFile(path, changed);
    for (const path of files)
      if (!watched.includes(path)) watchFile(path, { interval: POLL, persistent: false }, changed);
    watched = files;
  }

  watch(configFiles(file));
  // A start can take many seconds, and nothing was watching meanwhile.
  if (watched.some(changedSinceStart)) changed();
  process.on("SIGHUP", reload);
  return () => {
    clearTimeout(timer);
    watch([]);
    process.off("SIGHUP", reload).on("SIGHUP", () => {});
  };
}

function changedSinceStart(path: string): boolean {
  return (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0) >= performance.timeOrigin;
}
