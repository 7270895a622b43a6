/** The MCP Inspector's command line, as one more real client. */
import { areToolsInstalled, isNodeNewEnough, toolPath } from "../conformance/tools.js";
import { temporaryDir } from "./cleanup.js";
import { mustRun } from "./process.js";
import { describeNeeding } from "./skip.js";

export const describeInspector = describeNeeding(
  isNodeNewEnough && areToolsInstalled,
  "the MCP Inspector (Node 22.19 or later, and `npm ci --prefix test/conformance`)",
  { optional: !isNodeNewEnough },
);

/**
 * What `mcp-inspector --cli` prints, parsed: `inspect(url, ["--method", "tools/list"], { token })`. In place of the URL
 * it takes a stdio entry of `mcpServers`.
 */
export async function inspect(target, args, { token } = {}) {
  const header = token ? ["--header", `Authorization: Bearer ${token}`] : [];
  const env = Object.entries(target.env ?? {}).flatMap(([name, value]) => ["-e", `${name}=${value}`]);
  const server = target.command ? [target.command, ...target.args, ...env] : [target, "--transport", "http"];
  const words = [toolPath(".bin/mcp-inspector"), "--cli", ...server, ...header, ...args];
  // The Inspector keeps its settings in the home folder.
  return JSON.parse(await mustRun(process.execPath, words, { env: { HOME: temporaryDir() } }));
}
