/** File paths, judged by their text and, for a server on this machine, by where they lead. */

/** The disk as a local server sees it. Undefined from any method means that it cannot be told. */
export interface FileSystem {
  /** For a coding agent's own tool: the folder that it runs in, and the project that the folder is part of. */
  readonly cwd?: string | undefined;
  readonly project?: string | undefined;
  /**
   * One answer for each way in which the server may read the two, and none if they are not files. A shorter list repeats
   * to fill a longer one, so that a position means the same reading in every answer.
   */
  isUnder(path: string, folder: string): readonly boolean[] | undefined;
  /** Each other path that this one turns into as its links are followed. */
  linkTargets(path: string): readonly string[] | undefined;
  exists(path: string): boolean | undefined;
  /** Paths from the search's folder. */
  find?(search: Search): readonly string[] | undefined;
}

/** As much as the functions for shell commands need. They fail closed on undefined by themselves. */
export type Disk = Required<Pick<FileSystem, "linkTargets" | "exists" | "find">>;

/** `glob` has a pattern for each name in a path. Otherwise: the files that a command reads unnamed, and that match `pattern`. */
export type Search =
  | { readonly folder: string; readonly glob: readonly string[] }
  | (Sweep & { readonly pattern: string });

export type Sweep =
  | { readonly folder: string; readonly descent: Descent }
  | { readonly folder: string; readonly git: GitSelection };

/** The files whose contents a command of git shows, from the work tree, the index or any commit. `remote` shows URLs. */
export interface GitSelection {
  readonly command: "diff" | "log" | "show" | "stash" | "grep" | "remote";
  /** Only those that choose commits. */
  readonly options: readonly string[];
  /** Revisions and paths, with their `--`. */
  readonly operands: readonly string[];
}

export const ANY_DEPTH = "**";

/** Which of the files below a folder a program reads. */
export interface Descent {
  /** Only those whose names end so, in lower case. */
  readonly endings?: readonly string[] | undefined;
  readonly skipsFolders?: readonly string[];
  readonly skipsHidden?: "all" | "folders" | undefined;
  /** Those that git ignores. */
  readonly skipsIgnored?: boolean;
  readonly followsLinks?: boolean;
}

/**
 * A segment that some system reads as `..`, once it has trimmed it or read it as part of a URL; an escape that some server
 * decodes to one; a tab or line break, which URL parsers drop; or a NUL that cuts a path short.
 */
const MAY_CLIMB = /(?:^|[/\\])\s*\.\.[.\s"']*(?:[/\\;?#]|$)|%(?:25)*(?:2e|2f|5c|00)|[\0\t\n\r]/i;
const WINDOWS = /^(?:[a-z]:|\\\\)/i;

/** Elsewhere a backslash is part of a name, so `/srv/docs\x` is not in `/srv/docs`. */
function separatorsIn(path: string): readonly string[] {
  return WINDOWS.test(path) ? ["/", "\\"] : ["/"];
}

/** Whether `path` is `folder` or lies below it, spelled the same way, with no `..` anywhere. */
export function isUnder(path: string, folder: string): boolean {
  if (folder === "" || MAY_CLIMB.test(path)) return false;
  const separators = separatorsIn(folder);
  const base = separators.includes(folder.slice(-1)) ? folder.slice(0, -1) : folder;
  return path === folder || (path === base && base !== "") || separators.some((each) => path.startsWith(base + each));
}

const SHORT_NAME = /^[^.~]{1,6}~\d{1,6}(?:\.[^.]{1,3})?[. ]*(?::.*)?$/s;

const UNRESOLVED = "The gateway cannot tell where a path in this call leads.";
const SHORTENED = "A path has a Windows short name, which can stand for a file of another name.";

/** The CEL variable by which `isUnder` and `realPaths` reach a call's PathReadings. No condition can name it. */
export const PATHS_VARIABLE = "_paths";

/** Answers `isUnder` and `realPaths` for one call: first by the text, and then in each reading that answers otherwise. */
export class PathReadings {
  readonly warnings = new Set<string>();
  /** Some reading differs from the text because of a link, and not just by how the path is spelled. */
  differsByLink = false;
  /** How often a path has been asked about. */
  asked = 0;
  readonly disk: Disk;
  readonly #fileSystem: FileSystem | undefined;
  /** Undefined while the text is read. */
  #reading: number | undefined;
  #readings = 0;

  constructor(fileSystem?: FileSystem) {
    this.#fileSystem = fileSystem;
    this.disk = {
      linkTargets: (path) => (fileSystem ? fileSystem.linkTargets(path) : []),
      exists: (path) => (fileSystem ? fileSystem.exists(path) : false),
      find: (search) => fileSystem?.find?.(search),
    };
  }

  /** What `evaluate` gives for the text, and then for each reading if any differs. */
  inEachReading<Result>(evaluate: (isText: boolean) => Result): [Result, ...Result[]] {
    const results: [Result, ...Result[]] = [evaluate(true)];
    for (this.#reading = 0; this.#reading < this.#readings; this.#reading++) results.push(evaluate(false));
    this.#reading = undefined;
    return results;
  }

  isUnder(path: string, folder: string): boolean {
    this.asked++;
    const byText = isUnder(path, folder);
    if (path.includes("~") && hasShortName(path, folder)) this.warnings.add(SHORTENED);
    const answers = folder === "" ? [] : this.#ask((disk) => disk.isUnder(path, folder));
    if (!answers.includes(!byText)) return byText;
    this.#readings = Math.max(this.#readings, answers.length);
    this.differsByLink ||= this.#ask((disk) => disk.linkTargets(path)).length > 0;
    return this.#reading === undefined ? byText : answers[this.#reading % answers.length] === true;
  }

  realPaths(path: string): string[] {
    this.asked++;
    const targets = this.#ask((disk) => disk.linkTargets(path));
    if (targets.length === 0) return [path];
    this.#readings ||= 1;
    this.differsByLink = true;
    return this.#reading === undefined ? [path] : [path, ...targets];
  }

  #ask<Item>(question: (disk: FileSystem) => readonly Item[] | undefined): readonly Item[] {
    const answer = this.#fileSystem ? question(this.#fileSystem) : [];
    if (!answer) this.warnings.add(UNRESOLVED);
    return answer ?? [];
  }
}

/** Ignores a short name that is part of the rule's own folder. */
function hasShortName(path: string, folder: string): boolean {
  const known = folder.split(/[/\\]/);
  return path.split(/[/\\]/).some((name, index) => SHORT_NAME.test(name) && name !== known[index]);
}

/** A `..` is worked out only where no link comes before it. One that stays keeps the path from being under any folder. */
export function pathFrom(folder: string, written: string, disk: Disk): string {
  if (WINDOWS.test(written)) return written;
  const [root = "", ...rest] = (/^(?:\/|~\/|~$)/.test(written) ? written : `${folder}/${written}`).split("/");
  const names: string[] = [];
  let isSure = true;
  for (const name of rest) {
    if (name === "" || name === ".") continue;
    if (name === "..") isSure &&= names.length > 0 && disk.linkTargets([root, ...names].join("/"))?.length === 0;
    if (name === ".." && isSure) names.pop();
    else names.push(name);
  }
  return [root, ...names].join("/") || "/";
}

/** Empty for a path that names no folder. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, ...separatorsIn(path).map((each) => path.lastIndexOf(each))));
}
