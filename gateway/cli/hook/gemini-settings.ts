/** Where Gemini CLI keeps its settings and policies, and what Onceover needs to know of them. */
import { readdirSync, readFileSync } from "node:fs";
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

const inside = (folder: string) => (attempt(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));
const textOf = (file: string) => attempt(() => readFileSync(file, "utf8")) ?? "";

export const extensionFolders = (): string[] => inside(join(geminiFolder(), "extensions"));

const policiesIn = (folders: readonly string[]) =>
  folders.flatMap((folder) => inside(join(folder, "policies"))).filter((file) => file.endsWith(".toml"));
const isAbout = (rules: string, tools: string) => rules.includes(tools) || /["']\*["']/.test(rules);

/** A policy in one of these folders that may deny, or ask about, a tool whose name has `tools` in it. */
export function restrictingPolicy(folders: readonly string[], tools: string): string | undefined {
  const restricts = (text: string) => /["'](?:deny|ask_user)["']/.test(text) && isAbout(text, tools);
  return policiesIn(folders).find((file) => restricts(textOf(file)));
}

/** The first group of `pattern`, from the settings that rank highest and have it. A parser would take too long to load. */
function setting(cwd: string, pattern: RegExp): string | undefined {
  return [SYSTEM_SETTINGS, join(cwd, ".gemini/settings.json"), join(geminiFolder(), "settings.json")]
    .map((file) => pattern.exec(textOf(file).replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[^]*?\*\//g, "$1"))?.[1])
    .find((value) => value !== undefined);
}

export const hasInteractiveShell = (cwd: string): boolean =>
  setting(cwd, /"enableInteractiveShell"\s*:\s*(\w+|")/) !== "false";

/** By a setting such as `tools.allowed`, or by a rule. Either outranks Onceover's, and asks about a command in a ticket. */
export function allowsEveryCommand(cwd: string): boolean {
  const allowsAll = (rule: string) =>
    /["']allow["']/.test(rule) &&
    isAbout(rule, "run_shell_command") &&
    !/commandPrefix|commandRegex|argsPattern|mcpName/.test(rule);
  return (
    setting(cwd, /"(run_shell_command|ShellTool)"\s*[,\]]/) !== undefined ||
    policiesIn([geminiFolder()]).some((file) => textOf(file).split("[[rule]]").some(allowsAll))
  );
}
