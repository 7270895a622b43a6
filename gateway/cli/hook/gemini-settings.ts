/** Where Gemini CLI keeps its settings and policies, and what in them a ticket could get in the way of. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { attempt } from "../../../sdk/errors.ts";

const SYSTEM = process.platform === "darwin" ? "/Library/Application Support/GeminiCli" : "/etc/gemini-cli";
export const SYSTEM_SETTINGS = `${SYSTEM}/settings.json`;
/** No setting or variable moves this folder, as one does the system's settings. */
export const ADMIN_POLICY = `${SYSTEM}/policies/onceover.toml`;

export const geminiFolder = (): string => join(resolve(process.env.GEMINI_CLI_HOME || homedir()), ".gemini");
/** Between rules of one priority the earlier file wins, so this one sorts after the user's own. */
export const userPolicyFile = (): string => join(geminiFolder(), "policies/zz-onceover.toml");

/** Most of these are absent, and to throw takes longer than to look. */
const ifThere = <Value>(path: string, read: () => Value) => (existsSync(path) ? attempt(read) : undefined);
const inside = (folder: string) => (ifThere(folder, () => readdirSync(folder)) ?? []).map((name) => join(folder, name));
const textOf = (file: string) => ifThere(file, () => readFileSync(file, "utf8")) ?? "";

/** At `path` in a file of JSON with comments. A library's parser would take longer to load than all of the hook. */
function valueIn(file: string, ...path: string[]): unknown {
  const json = textOf(file).replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\/|^\uFEFF/g, "$1");
  return path.reduce(memberOf, json === "" ? undefined : attempt((): unknown => JSON.parse(json)));
}

const memberOf = (value: unknown, key: string): unknown => (value as Record<string, unknown> | null | undefined)?.[key];
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** What each file of settings has at `path`, the highest in rank first. */
function settings(cwd: string, ...path: string[]): unknown[] {
  return [SYSTEM_SETTINGS, join(cwd, ".gemini/settings.json"), join(geminiFolder(), "settings.json")]
    .map((file) => valueIn(file, ...path))
    .filter((value) => value !== undefined);
}

export const hasInteractiveShell = (cwd: string): boolean =>
  settings(cwd, "tools", "shell", "enableInteractiveShell")[0] !== false;

/** Gemini CLI then reads those in place of the user's folder. */
export const hasPolicyPaths = (cwd: string): boolean => settings(cwd, "policyPaths").flatMap(listOf).length > 0;

/** Of hooks that rewrite an input only the last counts, and in a sequence a later one would inherit the ticket. */
export function clashesWithOtherHook(cwd: string): boolean {
  const users = listOf(valueIn(join(geminiFolder(), "settings.json"), "hooks", "BeforeTool"));
  const ofExtensions = extensionFolders().map((folder) =>
    valueIn(join(folder, "hooks/hooks.json"), "hooks", "BeforeTool"),
  );
  const all = [...settings(cwd, "hooks", "BeforeTool"), ...ofExtensions].flatMap(listOf);
  const ours = users.findIndex((group) => /onceover[- ]hook/.test(JSON.stringify(group)));
  return ours > 0 || all.some((group) => memberOf(group, "sequential") === true);
}

/** A linked extension's folder only says where it is. */
export function extensionFolders(): string[] {
  return inside(join(geminiFolder(), "extensions")).map((folder) => {
    const [type, source] = ["type", "source"].map((key) =>
      valueIn(join(folder, ".gemini-extension-install.json"), key),
    );
    return type === "link" && typeof source === "string" ? source : folder;
  });
}

/** The first policy of these folders, but for Onceover's, with a rule for all tools or with `tools` in it, whose text `fits`. */
function findRule(folders: readonly string[], tools: string, fits: (rule: string) => boolean): string | undefined {
  const isAbout = (rule: string) => rule.includes(tools) || /toolName\s*=[^=]*["']\*["']/.test(rule);
  return folders
    .flatMap((folder) => inside(join(folder, "policies")))
    .filter((file) => file.endsWith(".toml") && file !== ADMIN_POLICY)
    .find((file) =>
      textOf(file)
        .split("[[rule]]")
        .some((rule) => isAbout(rule) && fits(rule)),
    );
}

const restricts = (rule: string) => /["'](?:deny|ask_user)["']/.test(rule);

export const restrictingPolicy = (folders: readonly string[], tools: string): string | undefined =>
  findRule(folders, tools, restricts);

/** A policy that may deny, or ask about, a command by its `dir_path`. */
export function policyOnFolders(): string | undefined {
  const folders = [SYSTEM, geminiFolder(), ...extensionFolders()];
  return findRule(folders, "run_shell_command", (rule) => restricts(rule) && rule.includes("dir_path"));
}

/** By a setting or a rule. Either outranks Onceover's, and takes a ticket for a folder outside the workspace. */
export function allowsEveryCommand(cwd: string): boolean {
  const listed = ["allowed", "core"].flatMap((key) => settings(cwd, "tools", key).flatMap(listOf));
  const allowsAll = (rule: string) =>
    /["']allow["']/.test(rule) && !/commandPrefix|commandRegex|argsPattern|mcpName/.test(rule);
  return (
    listed.some((tool) => tool === "run_shell_command" || tool === "ShellTool") ||
    findRule([geminiFolder()], "run_shell_command", allowsAll) !== undefined
  );
}
