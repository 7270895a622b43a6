/** Data folders for the embedded store. Its first start takes seconds, so a run pays for one and tests get copies. */
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { temporaryDir } from "./cleanup.js";
import { oncePerRun } from "./per-run.js";
import { mustRun, projectRoot } from "./process.js";

const OPEN_AND_CLOSE = `
  import("onceover").then(async ({ Onceover }) => {
    const gate = await Onceover.embedded({ dataDir: process.argv[1] });
    await gate.close();
  });`;

/** In a process of its own, which gives back the memory that a first start takes. */
export async function buildTemplate() {
  const dataDir = join(temporaryDir(), "data");
  await mustRun(process.execPath, ["--eval", OPEN_AND_CLOSE, dataDir], { cwd: projectRoot });
  return dataDir;
}

/** A migrated, empty data folder. All copies in a run have the same keys: for other keys, start from `temporaryDir`. */
export async function freshDataDir() {
  const dataDir = join(temporaryDir(), "data");
  await cp(await oncePerRun(buildTemplate), dataDir, { recursive: true });
  return dataDir;
}
