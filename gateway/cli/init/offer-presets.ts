/** The presets that `init` offers for the servers that it recognises. */
import { globOf, matchesGlob, splitTarget } from "../../../sdk/glob.ts";
import { isRecord } from "../../config/document.ts";
import type { Import, ImportedServer } from "./import.ts";
import { toolsOf, type Preset } from "./presets/preset.ts";
import { presetFor } from "./presets/presets.ts";

/** The presets that were agreed to, by server. */
export async function offerPresets(
  { servers, notes }: Import,
  agrees: (question: string) => Promise<boolean>,
): Promise<Map<string, Preset>> {
  const found = servers.flatMap(({ name, entry }) => {
    const preset = presetFor(entry);
    return preset ? [[name, preset] as const] : [];
  });
  if (found.length === 0) return new Map();
  const names = found.map(([server, { name }]) => `${server} (${name})`).join(", ");
  const agreed = await agrees(
    `There are ready-made rules for ${names}: plain reads pass, and the rest asks you or is refused. Write them into the config?`,
  );
  for (const [server, { name, checkedAgainst }] of found) {
    notes.push(
      agreed
        ? `${server}: wrote the rules of the ${name} preset, made for ${checkedAgainst}`
        : `${server}: there is a preset for it (--presets would write it): onceover policy preset ${name} --server ${server}`,
    );
  }
  return new Map(agreed ? found : []);
}

/** The names among a server's tool definitions that the preset has no rule for. */
export function unknownTo(preset: Preset, tools: readonly unknown[]): string[] {
  const known = new Set(preset.rules.flatMap(toolsOf));
  return tools.flatMap((tool) => (isRecord(tool) && !known.has(String(tool.name)) ? [String(tool.name)] : []));
}

/** A lookup that can never be made would block every call of its rule, so then the preset is written without its state. */
export function fitPreset(
  preset: Preset,
  { name: server, tools: { excluded, kept = [], only } }: ImportedServer,
  listed: readonly unknown[] | undefined,
  notes: string[],
): Preset {
  const isAmong = (patterns: readonly string[], name: string) => patterns.some((one) => matchesGlob(globOf(one), name));
  const canRead = (name: string) =>
    (!isAmong(excluded, name) || isAmong(kept, name)) &&
    (only?.includes(name) ?? true) &&
    (listed?.some((tool) => isRecord(tool) && tool.name === name && isReadOnly(tool)) ?? true);
  const lookups = preset.rules.flatMap(({ state }) => Object.values(state?.(server) ?? {}));
  const needed = lookups.flatMap(({ tool, metadata }) => [tool ?? [], metadata?.tool ?? []].flat());
  const lacking = needed.map((target) => splitTarget(target)[1]).find((name) => !canRead(name));
  if (lacking === undefined) return preset;
  notes.push(
    `${server}: its approvals are tied to no state, since ${lacking} is switched off, missing, or not marked as read-only`,
  );
  return { ...preset, rules: preset.rules.map(({ state: _state, ...rule }) => rule) };
}

function isReadOnly({ annotations }: Record<string, unknown>): boolean {
  return isRecord(annotations) && annotations.readOnlyHint === true;
}
