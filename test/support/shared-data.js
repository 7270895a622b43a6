/**
 * Public test data, kept beside the project in ../shared.
 *
 *     describeShared("vectors/jcs")("RFC 8785 vectors", () => { ... readShared("vectors/jcs/input/weird.json") ... });
 */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "./process.js";
import { describeNeeding } from "./skip.js";

export const sharedPath = (path) => join(projectRoot, "../shared", path);
export const readShared = (path) => readFileSync(sharedPath(path), "utf8");
export const readSharedJson = (path) => JSON.parse(readShared(path));

/** A `describe` whose body runs only where `path` exists. Elsewhere it skips, with a message. */
export const describeShared = (path) =>
  describeNeeding(existsSync(sharedPath(path)), `../shared/${path}`, { optional: true });
