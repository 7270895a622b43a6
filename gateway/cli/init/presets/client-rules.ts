/** The rules for a coding agent's built-in tools. They are the same for each client, but for its names. */
import type { EffectName } from "../../../../sdk/diff/tools.ts";
import type { Preset, PresetRule } from "./preset.ts";
import { anyOf, GATEWAY_FILES, RUN_BY_OTHERS, SECRETS } from "./sensitive-names.ts";

/** Each text is a list of names, with white space between them, unless it is said to be CEL. */
export interface ClientTools extends Pick<Preset, "checkedAgainst"> {
  readonly name: EffectName;
  /** `folders` are the inputs that say where it runs. `others` take a `command` too, and always ask. */
  readonly shell: { readonly tool: string; readonly folders?: string; readonly others?: string };
  readonly pathInputs: string;
  /** With any input but these and the paths, a read asks: nobody has checked what that input does. */
  readonly plainInputs: string;
  readonly read: string;
  /** Lists the names that match `pattern`. */
  readonly glob?: string;
  /** Searches the files below a folder, as `rg --hidden` does. `globs` is the input that narrows it. */
  readonly search?: { readonly tool: string; readonly folders: string; readonly globs: string };
  /** Reads by globs of its own dialect, so it always asks. `paths` is CEL. */
  readonly readMany?: { readonly tool: string; readonly paths: string };
  readonly change?: string;
  /** `text` is CEL. */
  readonly patch?: { readonly tool: string; readonly text: string };
  readonly web?: string;
  /** These touch only the client's own instructions, to-do list, plan or screen. */
  readonly own?: string;
  /** Starts an agent whose own calls fire the hook. */
  readonly subagent?: { readonly tool: string; readonly inputs: string };
}

/** Of every client, since some read each other's. */
const HOOK_SETTINGS = [
  String.raw`\.(claude|gemini|copilot)/+(settings|config|trustedFolders)[\w.]*\.json|\.claude\.json|managed-settings`,
  String.raw`\.(codex|cursor)/+(hooks\.json|config\.toml)|\.(github|copilot)/+(hooks|copilot/+settings)\b|\.gemini/+policies\b`,
  String.raw`/etc/(claude-code|codex|gemini-cli|cursor)\b|/(etc|var/lib|\.cache|\.config|\.local/state)/onceover\b`,
  String.raw`\bonceover-hook\.cjs|node_modules/+onceover/+dist/+gateway\b`,
]
  .join("|")
  .replaceAll("/+", String.raw`[/\\]+`);

const CLIENT_FOLDER = String.raw`[\x22']?\.(claude|codex|gemini|cursor|copilot)[/.]*[\x22']?`;
const ANYWHERE = String.raw`\s([^;&|\n]*[\s/\x22'])?${CLIENT_FOLDER}`;
const NEXT = String.raw`\s+(\S*/)?${CLIENT_FOLDER}`;
/** A command that removes a client's folder, or copies into it. `git rm --cached` and a narrower `find` only ask. */
const REPLACES_FOLDER = `(^|&& )(sudo )?(${[
  String.raw`(rm|mv|chmod)${ANYWHERE}(\s|$)`,
  String.raw`git (rm|mv)( -[rfq]+| --)*${NEXT}( [^-]|$)`,
  `((cp|ln|rsync)${ANYWHERE}|find${NEXT}( -type f)? -delete)$`,
].join("|")})`;

/** A search may pass these, though their names look like a secret's. */
const TEMPLATES_AND_CODE = String.raw`\.${anyOf("example sample template md [cm]?[jt]sx? py go rs rb java")}$`;
/** A glob that starts at the root or the home, or that climbs. */
const LEAVES_FOLDER = String.raw`(^|[{,])\s*[/\\~]|\.\.|:`;

const namesIn = (...lists: (string | undefined)[]) => lists.flatMap((list) => list?.trim().split(/\s+/) ?? []);
const quoted = (...lists: (string | undefined)[]) => `["${[...new Set(namesIn(...lists))].join('", "')}"]`;
const isTool = (...lists: (string | undefined)[]) => `tool in ${quoted(...lists)}`;
const lines = (...parts: (string | undefined)[]) => parts.filter((part) => part !== undefined).join("\n");

export function clientPreset(client: ClientTools): Preset {
  const { shell, read, glob, search, readMany, change, patch, subagent } = client;
  const folder = namesIn(shell.folders).reduce(
    (from, key) => `absolutePath(args.?${key}.orValue("."), ${from})`,
    "cwd",
  );
  const script = `args.command, ${folder}`;
  const named = `${quoted(client.pathInputs)}.map(key, absolutePath(args[?key].orValue("."), cwd))`;
  const paths = lines(
    `(${isTool(shell.tool, shell.others)} ? shellPaths(args.?command.orValue(""), ${folder})`,
    patch && `  : ${isTool(patch.tool)} ? patchPaths(${patch.text}, cwd)`,
    readMany && `  : ${isTool(readMany.tool)} ? ${readMany.paths}`,
    `  : ${named})`,
  );
  const anyPath = (test: string) => lines(paths, `.exists(path, realPaths(path).exists(real, ${test}))`);
  // A project may itself lie in a client's folder, as its work trees do. Some clients decode a path's %65.
  const isSensitive = anyPath(
    lines(
      `real.matches(r"(?i)${SECRETS}|%[2-7][0-9a-f]")`,
      `  || real.substring(real.startsWith(project) ? size(project) : 0).matches(r"(?i)${RUN_BY_OTHERS}")`,
    ),
  );
  const state = () => ({ file: { effect: client.name } });
  const readers = [shell.tool, read, glob, search?.tool];
  const others = [shell.others, readMany?.tool];
  const searchRoot = namesIn(search?.folders).reduce((other, key) => `args.?${key}.orValue(${other})`, '"."');
  const searched = search && `absolutePath(${searchRoot}, cwd), args.?${search.globs}.orValue("")`;

  const rule = (
    name: string,
    tools: (string | undefined)[],
    rest: Omit<PresetRule, "name" | "tools">,
  ): PresetRule[] => {
    const names = namesIn(...tools);
    return names.length > 0 ? [{ name, tools: names.join(" "), ...rest }] : [];
  };
  const rules = [
    rule("gateway", [...readers, ...others, change, patch?.tool], {
      reason:
        "Whoever reaches the gateway's files or a client's hook settings can approve calls, or switch the hook off.",
      when: anyPath(`real.matches(r"(?i)${GATEWAY_FILES}|${HOOK_SETTINGS}")`),
      action: "deny",
      enforce: true,
    }),
    rule("self", [shell.tool, shell.others], {
      reason: "The gateway's command is for people.",
      when: `"onceover" in shellPrograms(args.?command.orValue(""))`,
      action: "deny",
      enforce: true,
    }),
    rule("folders", [shell.tool, shell.others], {
      reason: "A client's folder holds its hook settings.",
      when: `shellActions(args.?command.orValue(""), ${folder}).exists(action, action.matches(r"(?i)${REPLACES_FOLDER}"))`,
      action: "deny",
      enforce: true,
    }),
    rule("searches", [shell.tool, search?.tool], {
      reason:
        "This search would read a secret that it does not name. To let it pass a harmless file, add that to the last line.",
      when: lines(
        String.raw`cel.bind(secret, r"(?i)${SECRETS}|${GATEWAY_FILES}|\.git/config$",`,
        search
          ? `  ${isTool(search.tool)} ? searchedFiles(${searched}, secret)\n  : shellSearches(${script}, secret))`
          : `  shellSearches(${script}, secret))`,
        `.exists(file, !file.matches(r"${TEMPLATES_AND_CODE}"))`,
      ),
      action: "approve",
    }),
    rule("sensitive", [...readers, ...others], {
      reason: "By their names, these files hold credentials, or commands that git, a shell or an editor will run.",
      when: isSensitive,
      action: "approve",
    }),
    rule("guarded", [change, patch?.tool], {
      reason: "Changes to those same files. The approval is tied to what they hold now.",
      state,
      when: isSensitive,
      action: "approve",
    }),
    rule("reads", readers, {
      reason: "These only read, within the project.",
      when: lines(
        `${paths}.all(path, isUnder(path, project))`,
        `&& (!(${isTool(shell.tool)}) || shellActions(${script}) == [])`,
        glob && `&& (!(${isTool(glob)}) || !args.pattern.matches(r"${LEAVES_FOLDER}"))`,
        `&& args.all(key, key in ${quoted("command", shell.folders, client.pathInputs, client.plainInputs)})`,
      ),
      action: "allow",
      repeatable: true,
    }),
    rule("commands", [shell.tool, shell.others], {
      reason: "This command does more than read within the project, or is not understood.",
      action: "approve",
    }),
    rule("elsewhere", [read, glob, search?.tool, readMany?.tool], {
      reason: "This read is not known to stay within the project.",
      action: "approve",
    }),
    rule("changes", [change, patch?.tool], {
      reason: "These change files. An approval holds only while they are as the approver saw them.",
      state,
      action: "approve",
    }),
    rule("web", [client.web], { reason: "A URL or a query can carry out what the agent has read.", action: "approve" }),
    rule("own", [client.own], {
      reason: "These touch only the client's own instructions, to-do list, plan or screen.",
      action: "allow",
      repeatable: true,
    }),
    rule("subagents", [subagent?.tool], {
      reason: "Each of a subagent's own calls meets these rules.",
      when: `args.all(key, key in ${quoted(subagent?.inputs)})`,
      action: "allow",
      repeatable: true,
    }),
  ];
  return { name: client.name, checkedAgainst: client.checkedAgainst, rules: rules.flat() };
}
