/** What the hook tells the gateway about this machine's disk. */
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { attempt, ConfigError } from "../../../sdk/errors.ts";
import type { FileSystem, Search } from "../../../sdk/policy/paths.ts";
import type { DiskAnswer, DiskQuestion } from "../../../sdk/policy/reported-disk.ts";
import { localFileSystem } from "../../upstream/file-system.ts";
import { findFiles } from "../../upstream/find-files.ts";
import { filesShown, GIT_PATIENCE } from "./git-files.ts";
import type { ClientName } from "./names.ts";

/** The folder itself first. */
export function foldersAbove(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersAbove(dirname(folder))];
}

export const realPathOf = (path: string): string | undefined => attempt(() => realpathSync.native(path));

function projectOf(folder: string): string | undefined {
  // A repository of dotfiles must not turn all that a person has into one project.
  const tooWide = foldersAbove(realPathOf(homedir()) ?? homedir());
  return foldersAbove(folder).find((each) => !tooWide.includes(each) && existsSync(join(each, ".git")));
}

/** Where the person started the agent. In these two clients the model can move the event's own folder. */
export function startOf(client: ClientName): string | undefined {
  if (client === "codex") return process.cwd();
  return (client === "claude-code" && process.env.CLAUDE_PROJECT_DIR) || undefined;
}

/**
 * It remembers what it has read, so each decision takes a new one. Throws if the folder does not exist.
 * A repository outside the one that the agent was `started` in is not its project.
 */
export function diskAt(folder: string, started = folder): FileSystem & { cwd: string; project: string } {
  const cwd = realPathOf(folder);
  if (cwd === undefined) throw new ConfigError(`the folder ${folder} does not exist, or cannot be reached`);
  const start = realPathOf(started) ?? started;
  const own = projectOf(start);
  const project = (foldersAbove(cwd).includes(own ?? start) ? projectOf(cwd) : own) ?? "";
  const disk = localFileSystem({ cwd, args: [], env: {} });
  let deadline: number | undefined;
  function find(search: Search): string[] | undefined {
    if (!("git" in search)) return findFiles(search);
    // Git runs what a repository's config names, and this call has not been allowed yet.
    const real = realPathOf(search.folder);
    if (!real || projectOf(real) !== project) return undefined;
    return filesShown({ ...search, folder: real }, project, (deadline ??= Date.now() + GIT_PATIENCE));
  }
  return Object.assign(disk, { cwd, project, find });
}

export function answer(disk: FileSystem, question: DiskQuestion): DiskAnswer {
  if (question.ask === "isUnder") return disk.isUnder(question.path, question.folder) ?? null;
  if (question.ask === "find") return disk.find?.(question.search) ?? null;
  return (question.ask === "exists" ? disk.exists(question.path) : disk.linkTargets(question.path)) ?? null;
}
