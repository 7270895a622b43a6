/** Asks git which files a command would show. Their names are not on the disk: a secret may be in an old commit only. */
import { join, relative } from "node:path";
import { attempt } from "../../../sdk/errors.ts";
import type { GitSelection } from "../../../sdk/policy/paths.ts";
import { MAX_FOUND, patternOf } from "../../upstream/find-files.ts";

/** Milliseconds, for all that one decision asks. */
export const GIT_PATIENCE = 2000;

const NAMES = "--name-only -z --no-renames --no-relative --no-ext-diff --no-textconv";
const LISTS: Readonly<Record<GitSelection["command"], string>> = {
  diff: `diff ${NAMES}`,
  log: `log ${NAMES} --format= --no-show-signature`,
  show: `show ${NAMES} --format= --no-show-signature`,
  stash: `stash show ${NAMES}`,
  grep: "grep -lz --full-name --no-color -e ^",
  remote: "config --list",
};
/** An SSH user's name is no secret. */
const HAS_CREDENTIALS = /\bhttps?:\/\/[^/\s]*@|:\/\/[^/\s]*:[^/\s]*@/i;
/** The question comes from the gateway, which must not be able to make git write or run anything. */
const CHOOSES = /^--(?:all|first-parent|follow|cached|staged|merge-base|(?:branches|tags|remotes|max-count)(?:=.*)?)$/;
/** Up to the colon of `HEAD:src/a.ts`, but not that of `HEAD@{10:30}`. */
const REVISION = /^(?:\{[^}]*\}|[^:])*/;

const revisionOf = (word: string) => REVISION.exec(word)?.[0] ?? "";
const namesItsFile = (word: string) => revisionOf(word) !== word && !word.startsWith(":/");

interface Question {
  readonly folder: string;
  readonly git: GitSelection;
  readonly pattern: string;
}

/** Paths from `folder`, which is in the repository at `top`. Undefined if git fails or is slow, or a file has no name. */
export function filesShown({ folder, git, pattern }: Question, top: string, deadline: number): string[] | undefined {
  const { command, options, operands } = git;
  const end = operands.includes("--") ? operands.indexOf("--") : operands.length;
  const [words, paths] = [operands.slice(0, end), operands.slice(end)];
  if (!options.every((option) => CHOOSES.test(option)) || words.some((word) => word.startsWith("-"))) return undefined;

  // Loaded only here, since most runs of the hook start nothing.
  const { execFileSync } = process.getBuiltinModule("node:child_process");
  const run = (args: readonly string[], input = "") =>
    execFileSync("git", ["-c", "core.fsmonitor=false", ...args], {
      cwd: folder,
      env: { ...process.env, GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1" },
      input,
      stdio: "pipe",
      encoding: "utf8",
      maxBuffer: 16 * 1024 * 1024,
      timeout: Math.max(1, deadline - Date.now()),
    });

  return attempt(() => {
    if (command === "remote")
      return HAS_CREDENTIALS.test(run(LISTS.remote.split(" "))) ? [relative(folder, join(top, ".git/config"))] : [];
    const objects = words.flatMap((word) => word.split(/\.{2,3}/).map(revisionOf)).filter(Boolean);
    const peeled = objects.map((name) => `${name.replace(/^\^/, "")}^{}\n`).join("");
    if (peeled && /^(?:blob|tree)$/m.test(run(["cat-file", "--batch-check=%(objecttype)"], peeled))) return undefined;
    const unnamed = command === "show" ? words.filter((word) => !namesItsFile(word)) : words;
    if (unnamed.length === 0 && words.length > 0 && options.length === 0) return [];
    const names = new Set(run([...LISTS[command].split(" "), ...options, ...unnamed, ...paths]).split("\0"));
    const wanted = patternOf(pattern);
    // In a revision, grep gives `HEAD~1:name`.
    const files = [...names].filter(Boolean).map((name) => join(top, name.replace(/^[\w/-]+[~^][\d~^]*:/, "")));
    const found = files.filter((file) => wanted.test(file)).map((file) => relative(folder, file));
    return found.length > MAX_FOUND ? undefined : found;
  });
}
