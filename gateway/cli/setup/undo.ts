/** `onceover setup --undo`. The gateway's config, keys and history stay. */
import { rmSync } from "node:fs";
import { ConfigError, NotFound } from "../../../sdk/errors.ts";
import type { ClientName } from "../hook/names.ts";
import { tomlKey } from "../init/toml.ts";
import { installedService } from "../shared/installed-service.ts";
import { print, printJson } from "../shared/terminal.ts";
import { clearJournal, readJournal } from "./journal.ts";
import { revert } from "./revert.ts";
import { readSettings, writeSettings } from "./settings-file.ts";
import type { SetupOptions } from "./setup.ts";
import { agrees, linesOf, showLines } from "./show.ts";

export async function undo(client: ClientName, options: SetupOptions): Promise<void> {
  const { files, notes } = planUndo(client);
  const shown = [...files].map(([file, { lines }]) => ({ file, changes: lines }));
  if (!options.json) {
    for (const { file, changes } of shown) showLines(file, changes);
    showLines("Notes", notes);
  }
  const applied = await agrees(options);
  if (applied) {
    // Planned anew, for what a running client has written while the question stood.
    for (const [file, { text }] of planUndo(client).files) {
      if (text === undefined) rmSync(file, { force: true });
      else if (text !== readSettings(file)) writeSettings(file, text);
    }
    clearJournal(client);
  }
  if (options.json) printJson({ applied, files: shown, notes });
  else if (applied)
    print(`Undone. Restart ${client}. The gateway's config and history, and the backups, are still there.`);
}

/** A file whose text is undefined is to be removed. */
function planUndo(client: ClientName) {
  const journal = readJournal(client);
  if (journal.length === 0) throw new NotFound("nothing_to_undo", `setup has changed nothing for ${client}`);
  const files = new Map<string, { text: string | undefined; lines: string[] }>();
  const notes: string[] = [];
  for (const { file, changes, backup } of journal.toReversed()) {
    const { text: current, lines } = files.get(file) ?? { text: readSettings(file), lines: [] };
    if (current === undefined) continue;
    const before = backup === undefined ? "" : readSettings(backup);
    if (before === undefined) throw new ConfigError(`the backup of ${file} is gone: ${backup}`);
    const { text, undone, kept } = revert(file, before, changes, current);
    const all = [...lines, ...linesOf({ file, changes: undone }, false)];
    files.set(file, { text: backup === undefined && text === "" ? undefined : text, lines: all });
    for (const [{ path } = { path: [] }, second] of kept) {
      const place = tomlKey(second ? path.slice(0, -1) : path);
      notes.push(`${file}: ${place} has been changed since, and stays${backup ? `. The old one is in ${backup}` : ""}`);
    }
  }
  for (const [file, { text }] of files) {
    if (text?.includes("onceover-hook"))
      notes.push(`${file} still has a hook of Onceover's that setup did not write so`);
  }
  const managed = installedService()?.hooks[client];
  if (managed) notes.push(`the hook in ${managed} stays until "onceover service uninstall"`);
  return { files, notes };
}
