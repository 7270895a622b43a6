/** The commands of git that only read. */
import type { GitSelection } from "../paths.ts";
import { hasAny, valuesOf, type Parsed } from "./options.ts";
import { exactly, NOTHING, reader, scriptAndFiles, textsOf, type Reader, type Reads } from "./reads.ts";

const DIFF = `
  -pusbwzRW -UMC? --patch --no-patch --stat? --shortstat --numstat --dirstat? --summary --compact-summary --raw --name-only
  --name-status --unified? --color? --no-color --word-diff? --color-words? --diff-filter= --check --quiet --exit-code
  --ignore-all-space --ignore-space-change --ignore-blank-lines --function-context --find-renames? --no-renames
  --no-ext-diff --no-textconv --minimal --patience --histogram --relative? --no-prefix`;
const COMMITS = `
  -# -n# -iE -SG= --max-count# --skip# --oneline --graph --decorate? --no-decorate --all --branches? --tags? --remotes?
  --pretty? --format? --date= --abbrev-commit --abbrev? --since= --until= --after= --before= --author= --committer= --grep=
  --merges --no-merges --first-parent --reverse --follow --left-right --cherry-pick --topo-order --date-order --count`;
const REFS = "--list --contains? --merged? --no-merged? --points-at= --sort= --format= --color? --no-color";

/** Any operand may be a path, and so may what follows the colon of `HEAD:.env`. `HEAD~1` is no Windows short name. */
function revisionsAndPaths(words: readonly string[]): Reads {
  const paths = words.flatMap((word) => [
    word.replace(/(?<=[\w}])[~^]\d*(?![^~^.:])/g, ""),
    ...word.split(":").slice(1),
  ]);
  return { paths };
}

const showing = (spec: string) => reader(spec, ({ operands }) => revisionsAndPaths(textsOf(operands)));

const namesIn = (list: string) => list.split(/\s+/);
/** These show what files hold, or tell whether they hold some text. */
const CONTENTS = namesIn("-p -u -U -W -S -G --patch --unified --function-context --word-diff --color-words --check");
const NO_CONTENTS =
  namesIn(`-s --no-patch --quiet --stat --shortstat --numstat --dirstat --summary --compact-summary --raw
  --name-only --name-status`);
const CHOOSING = namesIn("--all --branches --tags --remotes --first-parent --follow --cached --staged --merge-base");
/** These change which commits a count takes in. */
const FILTERS =
  namesIn(`-S -G --diff-filter --skip --since --until --after --before --author --committer --grep --merges
  --no-merges --cherry-pick --graph --topo-order --date-order`);

/** All that the command shows, and perhaps more. */
function selection(command: GitSelection["command"], parsed: Parsed, skipped = 0): GitSelection {
  const options = CHOOSING.flatMap((name) =>
    valuesOf(parsed, name).map((value) => (value ? `${name}=${value}` : name)),
  );
  const [count, ...others] = valuesOf(parsed, "-#", "-n", "--max-count");
  const isSure = others.length === 0 && !hasAny(parsed, ...FILTERS) && !parsed.operands.some((each) => each.fromGlob);
  if (count) options.push(`--max-count=${isSure ? count : -1}`);
  const operands = textsOf(parsed.operands.slice(skipped));
  if (parsed.end !== undefined) operands.splice(Math.max(0, parsed.end - skipped), 0, "--");
  return { command, options, operands };
}

const changes = (command: GitSelection["command"], spec: string) =>
  reader(spec, (parsed) => {
    const shows = hasAny(parsed, ...CONTENTS) || (command !== "log" && !hasAny(parsed, ...NO_CONTENTS));
    return { ...revisionsAndPaths(textsOf(parsed.operands)), git: shows ? selection(command, parsed) : undefined };
  });

const withoutContents = (spec: string) =>
  reader(spec, (parsed) => (hasAny(parsed, ...CONTENTS) ? undefined : revisionsAndPaths(textsOf(parsed.operands))));

/** With a name and no `--list`, these make a branch or a tag. */
const listing = (spec: string) =>
  reader(`${REFS} ${spec}`, (parsed) => {
    const lists =
      parsed.operands.length === 0 || hasAny(parsed, "--list", "-l", "--contains", "--merged", "--no-merged");
    return lists ? NOTHING : undefined;
  });

function subcommands(readers: Record<string, Reader>): Reader {
  const byName = new Map(Object.entries(readers));
  return ([name, ...args]) => (name?.fromGlob ? undefined : byName.get(name?.text ?? "")?.(args));
}

/** A remote's URL may hold a token. */
function showsUrls(pattern: RegExp): Reader {
  return (args) => exactly(pattern)(args) && { paths: [], git: { command: "remote", options: [], operands: [] } };
}

const entries = withoutContents(`${DIFF} ${COMMITS}`);

export const git = subcommands({
  "--version": exactly(/^$/),
  status: showing("-sbz -u? --short --branch --long --porcelain? --untracked-files? --ignored? --show-stash"),
  diff: changes("diff", `${DIFF} --cached --staged --merge-base`),
  log: changes("log", `${DIFF} ${COMMITS}`),
  show: changes("show", `${DIFF} ${COMMITS}`),
  shortlog: withoutContents(`${COMMITS.replace("-n#", "")} -sne --summary --numbered --email`),
  "rev-list": withoutContents(COMMITS),
  reflog: (args) => (args.every(({ text }) => /^(?:show|HEAD|-.*|\d+)$/.test(text)) ? entries(args) : undefined),
  blame: showing("-wsleMC -L= --date= --porcelain --line-porcelain"),
  "ls-files": showing(
    "-cdmoiszut --cached --deleted --modified --others --ignored --stage --exclude-standard --error-unmatch",
  ),
  "ls-tree": showing("-rdtlz --name-only --long --full-tree"),
  "cat-file": reader("-ptse", (parsed) => {
    const shows = hasAny(parsed, "-p") || parsed.operands.length > 1;
    return { ...revisionsAndPaths(textsOf(parsed.operands)), git: shows ? selection("show", parsed) : undefined };
  }),
  "check-ignore": showing("-vq --verbose"),
  "merge-base": showing("--is-ancestor --fork-point --all"),
  "rev-parse": showing(`
    -q --verify --quiet --short? --abbrev-ref? --symbolic-full-name --show-toplevel --show-prefix --git-dir
    --git-common-dir --is-inside-work-tree`),
  "for-each-ref": showing("--sort= --format= --count# --merged? --no-merged? --contains? --points-at="),
  "show-ref": showing("--heads --tags --verify --quiet"),
  describe: showing("--tags --always --long --all --dirty? --abbrev? --exact-match --match="),
  branch: listing("-arv --all --remotes --verbose --show-current"),
  tag: listing("-l -n?"),
  remote: (args) => exactly(/^$/)(args) ?? showsUrls(/^(?:-v|--verbose|get-url \w[\w.-]*)$/)(args),
  config: (args) =>
    exactly(/^(?:--get )?(?:user\.(?:name|email)|core\.(?:autocrlf|hooksPath))$/)(args) ??
    showsUrls(/^(?:--get )?remote\.\w+\.url$/)(args),
  worktree: exactly(/^list(?: --porcelain)?$/),
  submodule: exactly(/^status$/),
  stash: subcommands({ list: entries, show: changes("stash", DIFF) }),
  grep: reader(
    "-nilLcwvEFPIhHoq -ABC# -e= --line-number --ignore-case --name-only --count --heading --break --color? --cached",
    (parsed) => {
      const { files } = scriptAndFiles(parsed) ?? {};
      // After `--` git would take the pattern, and then revisions again.
      if (!files || (parsed.end === 0 && files.length < parsed.operands.length)) return undefined;
      // Its -n is no count.
      const chosen = { ...parsed, options: new Map([["--cached", valuesOf(parsed, "--cached")]]) };
      return { ...revisionsAndPaths(files), git: selection("grep", chosen, parsed.operands.length - files.length) };
    },
  ),
});
