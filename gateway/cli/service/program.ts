/** The service runs a copy of the program that only root can change. Under a version manager, the agent's user owns the original. */
import {
  existsSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  mkdirSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "../../../sdk/errors.ts";
import { statOf, upFrom } from "../../config/paths/files.ts";
import { SERVICE } from "../shared/installed-service.ts";
import { changeableStep, copyPublic } from "./files.ts";
import { run } from "./manager.ts";

interface Manifest {
  readonly files?: readonly string[];
  readonly bin?: Readonly<Record<string, string>>;
  readonly dependencies?: object;
  readonly optionalDependencies?: object;
  readonly peerDependencies?: object;
}

/** These say where a client's own settings are. */
const HOOK_VARIABLES = ["HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "GEMINI_CLI_HOME"];

export const DRAFT = `${SERVICE.program}.new`;

/** Makes the copy beside its place. `putProgramInPlace` then moves it there. */
export function draftProgram(): void {
  rmSync(DRAFT, { recursive: true, force: true });
  mkdirSync(join(DRAFT, "bin"), { recursive: true });
  const source = dirname(fileURLToPath(import.meta.resolve("onceover/package.json")));
  const { files = [], bin } = manifestOf(source);
  for (const name of ["package.json", ...files]) copyPublic(join(source, name), join(DRAFT, name));
  copyDependencies(source);
  provideNode();
  const [node, main] = [`${SERVICE.program}/bin/node`, `${SERVICE.program}/${bin?.onceover}`];
  const script = `#!/bin/sh
[ "$1" = hook ] || exec ${node} ${main} "$@"
shift
# The caller's environment could name another gateway, or load other code. Clients run the tool on any failure but 2.
/usr/bin/env -i ${HOOK_VARIABLES.map((name) => `${name}="$${name}"`).join(" ")} ${node} --env-file=${SERVICE.hookEnv} ${dirname(main)}/onceover-hook.cjs "$@" || exit 2
`;
  writeFileSync(join(DRAFT, "bin/onceover"), script, { mode: 0o755 });
}

export function putProgramInPlace(): void {
  const old = `${SERVICE.program}.old`;
  rmSync(old, { recursive: true, force: true });
  if (existsSync(SERVICE.program)) renameSync(SERVICE.program, old);
  renameSync(DRAFT, SERVICE.program);
  rmSync(old, { recursive: true, force: true });
}

/** Only what the program depends on. A package goes to the top, unless another version would be found first. */
function copyDependencies(source: string): void {
  const placed = new Map([[DRAFT, source]]);
  for (const [copy, original] of placed) {
    const { dependencies, optionalDependencies, peerDependencies } = manifestOf(original);
    for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
      const lookup = (from: string) => upFrom(from).map((folder) => join(folder, "node_modules", name));
      const installed = lookup(original).find((path) => existsSync(path));
      if (installed === undefined) continue;
      const [real, found] = [realpathSync(installed), lookup(copy).find((path) => placed.has(path))];
      if (found !== undefined && placed.get(found) === real) continue;
      const target = join(found === undefined ? DRAFT : copy, "node_modules", name);
      placed.set(target, real);
      copyPublic(real, target);
    }
  }
}

/** The system's own Node is linked to, so that it gets its updates. Any other is copied, with its npm. */
function provideNode(): void {
  const [node, bin] = [realpathSync(process.execPath), join(DRAFT, "bin")];
  const isPublic = upFrom(node).every((step) => ((statOf(step)?.mode ?? 0) & 0o001) !== 0);
  if (isPublic && changeableStep(node) === undefined) symlinkSync(node, join(bin, "node"));
  else copyPublic(node, join(bin, "node"));
  const npm = join(node, "../../lib/node_modules/npm");
  if (existsSync(npm)) {
    copyPublic(npm, join(DRAFT, "lib/node_modules/npm"), true);
    for (const name of ["npm", "npx"]) symlinkSync(`../lib/node_modules/npm/bin/${name}-cli.js`, join(bin, name));
  }
  try {
    run(join(bin, "node"), "--version");
  } catch {
    throw new ConfigError(`${node} is not root's alone, and a copy of it does not run: use a Node from nodejs.org`);
  }
}

function manifestOf(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest;
}
