/** Goes through a shell script's syntax tree, and tells its reads from all else. What it does not know, it does not pass. */
import { forEachChild, type Command, type Pipeline, type Redirection, type SyntaxNode, type Word } from "unbash";
import { pathFrom, type Disk, type Sweep } from "../paths.ts";
import { MAX_DEPTH, parseStart } from "./parse.ts";
import { READERS } from "./readers.ts";
import { withoutProse } from "./prose.ts";
import { textsOf } from "./reads.ts";
import { expand, type Argument } from "./words.ts";

export interface Script {
  /** Each command that is not known only to read. A script that is not understood is one action, as it was written. */
  readonly actions: readonly string[];
  /** Absolute: the folders that it enters, and the paths that its other commands read. */
  readonly reads: readonly string[];
  /** Those, and each word of an action that may be a path. */
  readonly paths: readonly string[];
  /** The files that it reads without naming them. */
  readonly sweeps: readonly Sweep[];
}

/** The folders that the shell may be in, once a command has succeeded and once it has failed. */
interface After {
  readonly ok: readonly string[];
  readonly failed: readonly string[];
}

const MAX_FOLDERS = 8;
const MAX_PATHS = 600;
/** Nodes and words. */
const MAX_STEPS = 1000;
const MAX_PATH = 1024;
const MAX_NAME = 255;

/** Control characters, and the spaces that only some shells split at. */
const UNUSUAL = /[^\P{Cc}\t\n]|[^\S \t\n]/u;
/** An interactive zsh has no comments, so one may hold nothing that would do harm as a command. */
const PLAIN_COMMENT = /^[ \t]*#[\w ,.:/=+-]*$/gm;
const BETWEEN_COMMANDS = /^(?:[\s;&|(){}]|\\\n)*$/;
const SYSTEM_FOLDER = /^\/(?:usr\/)?bin\//;
const HARMLESS_ASSIGNMENT = /^(?:(?:LC_ALL|LANG)=(?:C|C\.UTF-8|en_US\.UTF-8)|NO_COLOR=1|(?:GIT_)?PAGER=cat)$/;
const SHOWN_VARIABLES = /^\$(?:\?|PWD|HOME|PATH|SHELL|USER)$/;
/** These can change the shell's folder, or what a later word means. */
const CHANGES_SHELL =
  /^(?:cd|chdir|pushd|popd|eval|exec|builtin|command|alias|hash|enable|trap|set|setopt|shopt|noglob)$/;

export function readScript(source: string, cwd: string, disk: Disk): Script {
  const walk = new Walk(source, cwd, disk);
  const isUnderstood = walk.all();
  const { actions, reads, paths, sweeps } = walk;
  return { actions: isUnderstood ? actions : [source], reads: [...reads], paths: [...paths], sweeps };
}

const union = (...lists: (readonly string[])[]) => [...new Set(lists.flat())];

class Walk {
  readonly actions: string[] = [];
  readonly reads = new Set<string>();
  readonly paths = new Set<string>();
  readonly sweeps: Sweep[] = [];
  readonly #source: string;
  readonly #cwd: string;
  readonly #disk: Disk;
  /** The stretches of the source that were looked at. */
  readonly #seen: { pos: number; end: number }[] = [];

  #isUnderstood = true;
  #depth = 0;
  #steps = 0;

  constructor(source: string, cwd: string, disk: Disk) {
    this.#source = source;
    this.#cwd = cwd;
    this.#disk = disk;
    this.paths.add(cwd);
    this.reads.add(cwd);
  }

  /** Whether all of it was understood. It goes on past what was not, so that a rule can still deny by a path. */
  all(): boolean {
    const { script, isWhole } = parseStart(this.#source);
    this.#visit(script, [this.#cwd]);
    const isSound = isWhole && !script.errors?.length && !UNUSUAL.test(this.#source) && this.#cwd.startsWith("/");
    return this.#isUnderstood && isSound && this.#missedNothing();
  }

  /** The parser recovers from errors. So that it cannot have dropped a command, only operators may be left over. */
  #missedNothing(): boolean {
    let [rest, at] = ["", 0];
    for (const { pos, end } of this.#seen.toSorted((one, other) => one.pos - other.pos)) {
      rest += `${this.#source.slice(at, Math.max(at, pos))};`;
      at = Math.max(at, end);
    }
    return BETWEEN_COMMANDS.test((rest + this.#source.slice(at)).replace(PLAIN_COMMENT, ""));
  }

  #visit(node: SyntaxNode, folders: readonly string[]): After {
    if (this.#depth === MAX_DEPTH || this.#steps++ > MAX_STEPS) {
      this.#isUnderstood = false;
      return { ok: folders, failed: folders };
    }
    this.#depth++;
    const after = this.#enter(node, folders);
    this.#depth--;
    return after;
  }

  #enter(node: SyntaxNode, folders: readonly string[]): After {
    const unmoved = { ok: folders, failed: folders };
    switch (node.type) {
      case "Script":
      case "CompoundList":
        return node.commands.reduce<After>(
          (after, next) => this.#visit(next, this.#few(after.ok, after.failed)),
          unmoved,
        );
      case "Statement":
        if (node.background) this.#isUnderstood = false;
        return this.#visit(node.command, folders);
      case "AndOr":
        return node.commands.reduce<After>((after, next, index) => {
          const isAnd = node.operators[index - 1] === "&&";
          const { ok, failed } = this.#visit(next, this.#few(isAnd ? after.ok : after.failed));
          if (index === 0) return { ok, failed };
          return isAnd ? { ok, failed: union(after.failed, failed) } : { ok: union(after.ok, ok), failed };
        }, unmoved);
      case "Pipeline":
        this.#pipeline(node, folders);
        return unmoved;
      case "Subshell":
        this.#visit(node.body, folders);
        return unmoved;
      case "BraceGroup":
        return this.#visit(node.body, folders);
      case "Command": {
        const moved = folders.map((folder) => this.#command(node, folder));
        return { ok: union(moved), failed: folders };
      }
      default:
        this.#isUnderstood = false;
        if (node.type === "Word") for (const folder of folders) this.#mayBePath(node.value, folder);
        forEachChild(node, (child) => this.#visit(child, folders));
        return unmoved;
    }
  }

  #few(...lists: (readonly string[])[]): string[] {
    const folders = union(...lists);
    if (folders.length > MAX_FOLDERS) this.#isUnderstood = false;
    return folders.slice(0, MAX_FOLDERS);
  }

  #pipeline({ commands, prefixes, pos }: Pipeline, folders: readonly string[]): void {
    if (prefixes.length > 0) this.#isUnderstood = false;
    commands.forEach((command, index) => {
      const before = this.actions.length;
      // In zsh the last command of a pipeline runs in the shell itself.
      const { ok, failed } = this.#visit(command, folders);
      if (union(folders, ok, failed).length > folders.length) this.#isUnderstood = false;
      // What an action is fed is part of it: `sh` alone says nothing.
      if (index > 0 && this.actions.length > before) this.actions.push(this.#source.slice(pos, command.end));
    });
  }

  /** Gives the folder that the shell is in if the command succeeds. */
  #command(command: Command, folder: string): string {
    const { name, prefix, args, redirects } = command;
    const assignments = prefix.filter((node) => node.type === "Assignment");
    const words = [...assignments, ...(name ? [name] : []), ...args];
    this.#seen.push(...words);
    for (const { value, index } of assignments) {
      if (index) this.#visit(index, [folder]);
      if (value.type === "Word") this.#expand(value, folder);
      else this.#visit(value, [folder]);
    }
    const program = name && textsOf(this.#expand(name, folder)).join(" ").replace(SYSTEM_FOLDER, "");
    const given = args.flatMap((arg) => {
      if (arg.type === "Word") return this.#expand(arg, folder, program === "echo" ? SHOWN_VARIABLES : undefined);
      this.#visit(arg, [folder]);
      return [];
    });
    const written = redirects.filter((redirect) => this.#writes(redirect, command, folder));
    const isPlain = written.length === 0 && assignments.every(({ text }) => HARMLESS_ASSIGNMENT.test(text));

    const [target, ...others] = given;
    if (name?.text === "cd" && isPlain && target && others.length === 0 && !/^[-+]|^$/.test(target.text)) {
      return this.#addRead(target.text, folder);
    }
    if (program !== undefined && isPlain && this.#reads(program, given, folder)) return folder;

    if (program === undefined || CHANGES_SHELL.test(program)) this.#isUnderstood = false;
    if (redirects.some(({ type }) => type !== "Redirect")) this.#isUnderstood = false;
    if (name?.value.includes("/")) this.#mayBePath(name.value, folder);
    for (const { text } of withoutProse(program, given)) this.#mayBePath(text, folder);
    const kept = [...words, ...redirects.filter((each) => each.operator === "<" || written.includes(each))];
    const text = kept.map(({ pos, end }) => this.#source.slice(pos, end)).join(" ");
    this.actions.push(folder === this.#cwd ? text : `cd ${JSON.stringify(folder)} && ${text}`);
    return folder;
  }

  #reads(program: string, args: readonly Argument[], folder: string): boolean {
    if (program === "git") {
      const [first, second] = args;
      if (first?.text === "--no-pager") return this.#reads(program, args.slice(1), folder);
      if (first?.text === "-C" && second && !second.fromGlob) {
        return this.#reads(program, args.slice(2), this.#addRead(second.text, folder));
      }
      if (!this.#isWorkTree(folder)) return false;
    }
    const reads = READERS.get(program)?.(args);
    // Even `echo` shows the names that a glob has matched.
    for (const { text, fromGlob } of args) if (reads && fromGlob) this.#addRead(text, folder);
    for (const written of reads?.paths ?? []) {
      if (written === "/dev/null") continue;
      const path = this.#addRead(written, folder);
      if (reads?.descent) this.sweeps.push({ folder: path, descent: reads.descent });
    }
    if (reads?.git) this.sweeps.push({ folder, git: reads.git });
    return reads !== undefined;
  }

  /** Git takes any folder with a HEAD and some more for a repository, and runs what its `config` names. */
  #isWorkTree(folder: string): boolean {
    const targets = this.#disk.linkTargets(folder);
    if (!targets) return false;
    return [folder, ...targets].every((each) => this.#hasNoBareParent(each));
  }

  #hasNoBareParent(folder: string): boolean {
    for (let at = folder; at.includes("/"); at = at.slice(0, at.lastIndexOf("/"))) {
      const [hasGit, hasHead] = [this.#disk.exists(`${at}/.git`), this.#disk.exists(`${at}/HEAD`)];
      if (hasGit === true) return true;
      if (hasHead !== false) return false;
    }
    return true;
  }

  #writes(redirect: Redirection, command: Command, folder: string): boolean {
    const { descriptor, operator } = redirect;
    this.#seen.push(redirect);
    // Some shells take `10>` for a word and `>`, and `&>` for the end of a command and `>`.
    const isLast = command.args.every(({ pos }) => pos < redirect.pos) && (command.name?.pos ?? 0) < redirect.pos;
    if (descriptor && (descriptor.type !== "FileDescriptor" || descriptor.end - descriptor.pos > 1))
      this.#isUnderstood = false;
    if (operator.startsWith("&") && !isLast) this.#isUnderstood = false;
    if (redirect.type === "HereDoc" || !redirect.target) {
      this.#visit(redirect, [folder]);
      return true;
    }
    const targets = textsOf(this.#expand(redirect.target, folder));
    if (operator === "<<<" || redirect.target.text === "/dev/null") return false;
    if (operator === ">&" && /^[12]$/.test(redirect.target.text)) return false;
    for (const target of targets) {
      if (operator === "<") this.#addRead(target, folder);
      else this.#addPath(target, folder);
    }
    return operator !== "<";
  }

  #expand(word: Word, folder: string, variables?: RegExp): Argument[] {
    const args = this.#steps++ > MAX_STEPS ? undefined : expand(word, folder, this.#disk, variables);
    if (!args) this.#visit(word, [folder]);
    return args ?? [{ text: word.value }];
  }

  #addRead(written: string, folder: string): string {
    const path = this.#addPath(written, folder);
    if (this.paths.has(path)) this.reads.add(path);
    return path;
  }

  #addPath(written: string, folder: string): string {
    if (written.length > MAX_PATH) this.#isUnderstood = false;
    const path = pathFrom(folder, written.slice(0, MAX_PATH), this.#disk);
    if (this.paths.size > MAX_PATHS) this.#isUnderstood = false;
    else this.paths.add(path);
    return path;
  }

  #mayBePath(word: string, folder: string): void {
    if (word.length > MAX_NAME || word.includes("\n")) return;
    const written = word.replace(/^--?[\w-]+=/, "");
    if (!/^-[\w-]*$/.test(written) && written !== "/dev/null") this.#addPath(written, folder);
  }
}
