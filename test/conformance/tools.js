/** The packages of this folder. They need a newer Node than the product does, so the root's `npm ci` leaves them out. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const toolsDir = fileURLToPath(new URL(".", import.meta.url));
export const toolPath = (...parts) => join(toolsDir, "node_modules", ...parts);
export const areToolsInstalled = existsSync(toolPath(".bin/conformance"));

const [major, minor] = process.versions.node.split(".").map(Number);
export const isNodeNewEnough = major > 22 || (major === 22 && minor >= 19);
