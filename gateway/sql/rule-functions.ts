import { loadSettings } from "../config/load.ts";
import type { Settings } from "../config/settings.ts";
import { loadIsReadOnlySql } from "./read-only.ts";

/** `loadSettings` for whoever decides calls. The SQL parsers are loaded only if a rule names them. */
export async function loadSettingsToDecide(file: string): Promise<Settings> {
  const settings = loadSettings(file);
  if (!settings.policy.text.includes("isReadOnlySql")) return settings;
  return loadSettings(file, process.env, { isReadOnlySql: await loadIsReadOnlySql() });
}
