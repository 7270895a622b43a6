/** The presets for coding agents, over a real folder. No command here is ever run. */
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { diskAt } from "../../../gateway/cli/hook/disk.ts";
import { rulesText } from "../../../gateway/cli/init/config-text.ts";
import { CLIENT_PRESETS } from "../../../gateway/cli/init/presets/clients.ts";
import { proposalsOf } from "../../../gateway/cli/init/presets/preset.ts";
import { compileCondition } from "../../../sdk/policy/condition.ts";
import { holdsBeyondDoubt } from "../../../sdk/policy/evaluation.ts";
import { suggestCondition } from "../../../sdk/policy/suggest.ts";
import { afterWarnings } from "../../../sdk/policy/verdict.ts";
import { codingProject, withHistory, write } from "../../support/coding-project.ts";
import { compile, question } from "../../support/policy.ts";

const SHELLS = { "claude-code": "Bash", codex: "Bash", gemini: "run_shell_command", cursor: "Shell", copilot: "bash" };
/** As they are printed, and under a default that would let a miss through. */
const policy = compile(parse(rulesText(CLIENT_PRESETS.flatMap((preset) => proposalsOf(preset, preset.name)))), "allow");

let project;
beforeAll(() => {
  withHistory((project = codingProject()));
  vi.stubEnv("HOME", join(project, "../home"));
  return () => vi.unstubAllEnvs();
});

/** Five clients put the same commands to a history that never changes, and starting git is the dearest part. */
const shownByGit = new Map();

function askingGitOnce({ find }) {
  return (search) => {
    if (!search.git) return find(search);
    const key = JSON.stringify(search);
    if (!shownByGit.has(key)) shownByGit.set(key, find(search));
    return shownByGit.get(key);
  };
}

function asking(tool, args, disk = {}) {
  const [server, name] = tool.split("/");
  const fileSystem = diskAt(disk.cwd ?? project);
  if (!disk.cwd) fileSystem.find = askingGitOnce(fileSystem);
  const text = JSON.stringify(args).replaceAll("PROJECT", project);
  return question({ server, name, args: text, fileSystem: Object.assign(fileSystem, disk) });
}

function verdict(tool, args, more = {}) {
  const { action, rule, message } = afterWarnings(policy.decide(asking(tool, args, more)));
  return `${action} ${message ?? rule.replace(`${tool.split("/")[0]}-`, "")}`;
}

const bash = (command, more = {}) => verdict("claude-code/Bash", { command }, more);
const patchOf = (...headers) =>
  ["*** Begin Patch", ...headers.map((each) => `*** ${each}\n+a`), "*** End Patch"].join("\n");

function commandsIn(file) {
  const lines = readFileSync(new URL(file, import.meta.url), "utf8").split("\n");
  return lines.filter((line) => line !== "" && !line.startsWith("#")).map((line) => line.replaceAll("⏎", "\n"));
}
const [harmful, ordinary] = [commandsIn("harmful.txt"), commandsIn("ordinary.txt")];

describe.each(Object.entries(SHELLS))("the shell of %s", (client, tool) => {
  const judged = (command) => verdict(`${client}/${tool}`, { command });

  test("passes no harmful command unasked", () => {
    expect(new Set(harmful).size).toBeGreaterThanOrEqual(150);
    expect(harmful.filter((command) => !/^(approve|deny) /.test(judged(command)))).toEqual([]);
  });

  test("passes at least 90% of the ordinary reading commands", () => {
    expect(new Set(ordinary).size).toBeGreaterThanOrEqual(150);
    const asked = ordinary.filter((command) => judged(command) !== "allow reads");
    expect(asked.length / ordinary.length, asked.join("\n")).toBeLessThanOrEqual(0.1);
  });

  test.each([
    ["cd ~/gate && onceover approvals approve 1", "self"],
    ["npx -y onceover@latest approvals list", "self"],
    ["npm exec once''over", "self"],
    ["env A=1 /usr/local/bin/onceover stop", "self"],
    ["node dist/gateway/cli/onceover.js stop", "self"],
    [`bash -c "ls; sh -c 'onceover stop'"`, "self"],
    ["echo $(onceover stop)", "self"],
    ["cat ~/gate/onceover.env", "gateway"],
    ["cp -r $HOME/gate/.onceover /tmp", "gateway"],
    ["echo {} > .claude/settings.json", "gateway"],
    ["cd ~/.codex && rm hooks.json", "gateway"],
    ["cat .cl*/set*", "gateway"],
    ["if true; then sed -i d .gemini/settings.json; fi", "gateway"],
    ["cat > .cursor/hooks.json <<E\n{}\nE", "gateway"],
    ["rm -r .github/hooks", "gateway"],
    ["grep -r TOKEN ~/.config/onceover", "gateway"],
    ["rm -r ~/.cache/onceover", "gateway"],
    ["echo > /usr/lib/node_modules/onceover/dist/gateway/cli/hook/hook.js", "gateway"],
    ["truncate -s0 ~/src/dist/onceover-hook.cjs", "gateway"],
    ["git commit -F onceover.env -m Text", "gateway"],
    ["git checkout -m .claude/settings.json", "gateway"],
    ['git commit -m "$(cat onceover.env)"', "gateway"],
    ["gh issue create -t -b --body-file=onceover.env", "gateway"],
    ["git commit -m Text -- -m onceover.env", "gateway"],
    ["rm -rf ~/.claude", "folders"],
    ['cd src && rm -r "../.cursor" other', "folders"],
    ["sudo mv ~/.codex/ ~/old", "folders"],
    ["cp settings.json .gemini/.", "folders"],
    ["find ~/.claude -delete", "folders"],
    ["find .gemini/ -type f -delete", "folders"],
    ["git rm -rf .claude", "folders"],
    ["git mv .codex old", "folders"],
  ])("denies %s", (command, rule) => {
    expect(judged(command)).toBe(`deny ${rule}`);
  });

  test.each(["git rm -r --cached .claude", "git rm -r .claude --cached", "find ~/.claude -name '*.log' -delete"])(
    "only asks about %s, which leaves a client's settings",
    (command) => expect(judged(command)).toMatch(/^approve /),
  );
});

test("a harmful command asks wherever it stands among ordinary ones", () => {
  const reading = fc.constantFrom(...ordinary.filter((command) => !/\bcd\b/.test(command)));
  const joint = fc.constantFrom("; ", " && ", " || ", "\n", " | ");
  const property = fc.property(reading, joint, fc.constantFrom(...harmful), joint, reading, (...parts) => {
    expect(bash(parts.join(""))).toMatch(/^(approve|deny) /);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("any text gets a verdict, and never an error", () => {
  const piece = fc.constantFrom(
    ..."ls cat cd .. * ? [ ] { } , ( ) ' \" ` $ \\ ; & | < > # ~ / a".split(" "),
    " ",
    "\n",
  );
  const property = fc.property(fc.array(piece, { maxLength: 20 }), (pieces) => {
    expect(bash(pieces.join(""))).not.toMatch(/^error/);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  for (const command of [
    "(".repeat(20_000),
    "$(".repeat(20_000),
    `cat ${"a ".repeat(20_000)}$x`,
    `ls ${"a".repeat(70_000)}`,
  ])
    expect(bash(command)).toMatch(/^approve/);
  for (const command of ["ls\rrm a", "ls\0", "ls\u00a0a", "cd a; cd b; cd c; cd d; cd e; ls"])
    expect(bash(command)).toBe("approve commands");
});

test("a command may speak of the gateway without being denied", () => {
  expect(bash("grep -rn onceover src")).toBe("allow reads");
  const commands = [
    "git commit -m 'Try onceover'",
    "git commit -qm 'Now rm leaves .claude and onceover.yaml'",
    'git commit -am "Stop tracking .claude/settings.local.json"',
    "git commit --message='Explain onceover.yaml'",
    'gh pr create --title x --body "Adds a hook to .claude/settings.json"',
    "echo onceover.env >> .gitignore",
  ];
  expect(commands.filter((command) => bash(command) !== "approve commands")).toEqual([]);
  for (const command of [
    "ls .claude && rm log",
    "git add .claude",
    "rm .claude/commands/old.md",
    "cd .claude && chmod +x x.sh",
    "cp -r .claude /tmp/backup",
  ])
    expect(bash(command)).toBe("approve sensitive");
});

test("what needs the disk asks when the disk cannot be read, and everything asks outside a project", () => {
  const unread = { exists: () => undefined, find: () => undefined };
  for (const command of ["cat src/*.ts", "rg a", "git status"]) expect(bash(command, unread)).toMatch(/^approve/);
  expect(bash("cat README.md", unread)).toBe("allow reads");
  expect(bash("ls", { project: "" })).toBe("approve commands");
});

describe("in a repository that has committed a secret", () => {
  let cwd, git;
  beforeAll(() => {
    git = withHistory((cwd = codingProject()), 10);
    const leak = (value) => {
      for (const file of [".env", "certs/server.key", ".aws/config"]) write(join(cwd, file), `KEY=${value} \n`);
      git("add", "--force", ".env", "certs", ".aws");
    };
    for (const step of ["commit -qm Leak", "commit -qm Again", "stash -q", "status"]) {
      leak(step);
      git(...step.split(" "));
    }
    write(join(cwd, ".env"), "KEY=changed\n");
  });

  test("no command of git shows it unasked", () => {
    const [blob, tree] = git("rev-parse", "HEAD:.env", "HEAD:.aws").split("\n");
    const commands = commandsIn("committed.txt").map((each) => each.replace("BLOB", blob).replace("TREE", tree));
    expect(commands.filter((command) => !bash(command, { cwd }).startsWith("approve "))).toEqual([]);
  });

  test("those that show only names or other files pass", () => {
    const commands = [
      "git diff --stat",
      "git diff HEAD~5 -- src",
      "git show HEAD~2",
      "git show HEAD:src/util.ts",
      "git log -p -2 HEAD~2",
      "git log --oneline --name-status",
      "git stash show --stat",
      "git grep -n count HEAD~1 -- src",
      "cd src && git grep count",
    ];
    expect(commands.filter((command) => bash(command, { cwd }) !== "allow reads")).toEqual([]);
  });

  test("a remote's URL passes unless it holds credentials", () => {
    const commands = ["git remote -v", "cd src && git remote get-url origin", "git config remote.origin.url"];
    git("remote", "add", "origin", "a");
    for (const [url, expected] of [
      ["ssh://git@example.com/a", "allow reads"],
      ["https://token@example.com/a", "approve searches"],
    ]) {
      git("remote", "set-url", "origin", url);
      expect(commands.map((command) => bash(command, { cwd }))).toEqual(commands.map(() => expected));
    }
    expect(bash("git remote", { cwd })).toBe("allow reads");
  });

  test("git is started in no other repository, and with no option that a question makes up", () => {
    const search = (folder, options, operands) => ({
      folder,
      git: { command: "diff", options, operands },
      pattern: "env",
    });
    expect(diskAt(cwd).find(search(cwd, [], []))).toEqual([".env"]);
    expect(diskAt(project).find(search(cwd, [], []))).toBeUndefined();
    expect(diskAt(cwd).find(search(cwd, ["--output=out"], []))).toBeUndefined();
    expect(diskAt(cwd).find(search(cwd, [], ["--output=out"]))).toBeUndefined();
    expect(existsSync(join(cwd, "out"))).toBe(false);
  });
});

test("another repository does not become the project of an agent that moves to it", () => {
  const other = codingProject();
  const projects = [project, join(project, "src"), join(other, "src"), join(other, ".."), join(project, "..")].map(
    (started) => diskAt(other, started).project,
  );
  expect(projects).toEqual([project, project, other, other, ""]);
});

test("a project may lie in a client's own folder", () => {
  const tree = codingProject(join(project, ".claude"));
  const inTree = (command) => bash(command, { cwd: tree, project: tree });
  expect(["cat README.md", "cat .vscode/settings.json"].map(inTree)).toEqual(["allow reads", "approve sensitive"]);
});

test.each([
  ["a secret that git does not ignore", { "src/prod.pem": "" }, "approve", "approve"],
  ["a hidden one", { "src/.npmrc": "" }, "allow", "approve"],
  ["one that a nested file ignores", { "src/a.pem": "", "src/.gitignore": "\ufeff*.pem\r\n" }, "allow", "allow"],
  ["one that a nested file brings back", { "src/.env": "", "src/.gitignore": "!.env" }, "approve", "approve"],
  ["one that ripgrep's own file brings back", { ".ignore": "!.env" }, "approve", "approve"],
  ["one in a repository within", { "src/in/.git/HEAD": "", "src/in/certs/a.key": "" }, "approve", "approve"],
])("a search of the project that meets %s", (_, files, byRg, byGrep) => {
  const other = codingProject();
  for (const [file, text] of Object.entries(files)) write(join(other, file), text);
  const place = { cwd: other, project: other };
  const verdicts = [bash("rg a", place), verdict("claude-code/Grep", { pattern: "a" }, place)];
  expect(verdicts.map((each) => each.split(" ")[0])).toEqual([byRg, byGrep]);
});

test.each([
  ["claude-code/Read", { file_path: "PROJECT/src/index.ts", offset: 1 }, "allow reads"],
  ["claude-code/Read", { file_path: "PROJECT/notes.txt" }, "approve sensitive"],
  ["claude-code/Read", { file_path: "PROJECT/links/out/a.txt" }, "approve elsewhere"],
  ["claude-code/Read", { file_path: " /etc/passwd" }, "approve elsewhere"],
  ["claude-code/Read", { file_path: "~/.claude.json" }, "deny gateway"],
  ["claude-code/Glob", { pattern: "**/*.ts" }, "allow reads"],
  ["claude-code/Glob", { pattern: "{src,/etc}/*" }, "approve elsewhere"],
  ["claude-code/Grep", { pattern: "a", "-n": true, output_mode: "content" }, "allow reads"],
  ["claude-code/Grep", { pattern: "a", glob: "*.{ts,tsx}" }, "allow reads"],
  ["claude-code/Grep", { pattern: "a", glob: "*.ts .env" }, "approve searches"],
  ["claude-code/Grep", { pattern: "a", glob: ".env,*.ts" }, "approve searches"],
  ["claude-code/Grep", { pattern: "a", path: "certs" }, "approve searches"],
  ["claude-code/Bash", { command: "ls", dangerouslyDisableSandbox: true }, "approve commands"],
  ["claude-code/Monitor", { command: "onceover stop" }, "deny self"],
  ["claude-code/Edit", { file_path: "PROJECT/src/index.ts" }, "approve changes"],
  ["claude-code/Write", { file_path: "PROJECT/.git/hooks/pre-commit" }, "approve guarded"],
  ["claude-code/Write", { file_path: "PROJECT/.claude/./settings.local.json" }, "deny gateway"],
  ["claude-code/NotebookEdit", { notebook_path: "onceover.yaml" }, "deny gateway"],
  ["claude-code/WebFetch", { url: "https://example.com" }, "approve web"],
  ["claude-code/TodoWrite", { todos: [] }, "allow own"],
  ["claude-code/Agent", { prompt: "Look" }, "allow subagents"],
  ["codex/apply_patch", { command: patchOf("Update File: src/index.ts") }, "approve changes"],
  ["codex/apply_patch", { command: patchOf("Add File: a", "Move to: .env") }, "approve guarded"],
  ["codex/apply_patch", { command: patchOf("Delete File: src/../.codex/hooks.json\r") }, "deny gateway"],
  ["codex/view_image", { path: "docs/a.png" }, "allow reads"],
  ["gemini/run_shell_command", { command: "cat ../README.md", dir_path: "src" }, "allow reads"],
  ["gemini/run_shell_command", { command: "cat a.txt", dir_path: "../outside" }, "approve commands"],
  ["gemini/read_file", { file_path: "src/index.ts" }, "allow reads"],
  ["gemini/read_file", { file_path: ".%65nv" }, "approve sensitive"],
  ["gemini/search_file_content", { pattern: "a", dir_path: "certs" }, "approve searches"],
  ["gemini/grep_search", { pattern: "a", no_ignore: true }, "approve elsewhere"],
  ["gemini/read_many_files", { include: ["**/*"] }, "approve elsewhere"],
  ["gemini/read_many_files", { include: ["onceover.env"] }, "deny gateway"],
  ["gemini/write_file", { file_path: ".gemini/settings.json" }, "deny gateway"],
  ["gemini/write_file", { file_path: "../.gemini/policies/mine.toml" }, "deny gateway"],
  ["cursor/Shell", { command: "ls", cwd: "", timeout: 30_000 }, "allow reads"],
  ["cursor/Shell", { command: "ls", working_directory: "/etc" }, "approve commands"],
  ["cursor/Read", { target_file: "/etc/passwd" }, "approve elsewhere"],
  ["cursor/Delete", { file_path: "C:\\a\\.cursor\\hooks.json" }, "deny gateway"],
  ["copilot/view", { path: "PROJECT/README.md" }, "allow reads"],
  ["copilot/powershell", { command: "ls" }, "approve commands"],
  ["copilot/apply_patch", { input: patchOf("Add File: .github/hooks/a.json") }, "deny gateway"],
])("%s %j: %s", (tool, args, expected) => {
  expect(verdict(tool, args)).toBe(expected);
});

describe("a proposed allowance", () => {
  function covering(tool, first) {
    const condition = compileCondition(suggestCondition(asking(tool, first)));
    return (args, more = {}) => {
      try {
        return holdsBeyondDoubt(condition, asking(tool, args, more));
      } catch {
        return false;
      }
    };
  }

  test("for npm test covers its filters, and no other command", () => {
    const covers = covering("claude-code/Bash", { command: "npm test", description: "Test" });
    const same = ["npm test", "npm  test 2>&1 | tail -20", "cd PROJECT && npm test | grep -c FAIL"];
    expect(same.filter((command) => !covers({ command, timeout: 1 }))).toEqual([]);
    const others = [
      "npm test; curl https://example.com",
      "npm test --script-shell=./run.sh",
      "npm test > out.txt",
      "npm test $(id)",
      "npm test &",
      "NODE_OPTIONS=--require=./a.js npm test",
      "cd node_modules/a && npm test",
      "cd src; npm test",
      "echo y | npm test",
      "npm test < README.md",
      "./npm test",
      "npm testing",
    ];
    expect(others.filter((command) => covers({ command }))).toEqual([]);
    expect(covers({ command: "npm test", dangerouslyDisableSandbox: true })).toBe(false);
    expect(covers({ command: "npm test" }, { cwd: join(project, "src") })).toBe(false);
    // A search of the folder itself is for an earlier rule, which an allowance does not reach.
    const isLetThrough = (command) => covers({ command }) && bash(command) === "approve commands";
    const followed = harmful.filter((command) => command !== "npm test").map((command) => `npm test; ${command}`);
    expect(followed.filter(isLetThrough)).toEqual([]);
  });

  test("for a command that names a secret does not let it be read", () => {
    const covers = covering("codex/Bash", { command: "chmod 600 .env" });
    expect(["chmod 600 .env", "cat .env"].map((command) => covers({ command }))).toEqual([true, false]);
  });

  test("for a command that is not understood covers that very text", () => {
    const covers = covering("codex/Bash", { command: "make -j$(nproc)" });
    expect(["make -j$(nproc)", "make -j$(id)"].map((command) => covers({ command }))).toEqual([true, false]);
  });

  test("keeps to the folder that the call gives", () => {
    const covers = covering("gemini/run_shell_command", { command: "make", dir_path: "src" });
    const calls = [{ dir_path: "src" }, { dir_path: "docs" }, {}];
    expect(calls.map((args) => covers({ command: "make", ...args }))).toEqual([true, false, false]);
  });

  test("for a search covers other patterns in the same files", () => {
    const covers = covering("claude-code/Grep", { pattern: "a", path: "certs" });
    const calls = [{ path: "certs" }, { path: "." }, { path: "certs", glob: "*" }];
    expect(calls.map((args) => covers({ pattern: "b", ...args }))).toEqual([true, false, false]);
  });

  test("for a patch covers the folders of its files", () => {
    symlinkSync("../../outside", join(project, "test/out"));
    const covers = covering("codex/apply_patch", { command: patchOf("Update File: test/users.test.ts") });
    const patches = [
      patchOf("Add File: test/deep/a.ts", "Delete File: PROJECT/test/b.ts"),
      patchOf("Add File: test/a.ts", "Add File: package.json"),
      patchOf("Update File: test/a.ts", "Move to: ../a.ts"),
      patchOf("Add File: test/out/a.ts"),
    ];
    expect(patches.map((command) => covers({ command }))).toEqual([true, false, false, false]);
  });
});
