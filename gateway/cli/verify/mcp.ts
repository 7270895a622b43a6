import { errorsOnly } from "../../../sdk/logger.ts";
import { definitionsOf, runOwnTool } from "../../own/tool.ts";
import { verifyEvidenceTool } from "../../own/verify-evidence.ts";
import { serveStdio } from "../../upstream/built-in/stdio.ts";
import { ToolServer } from "../../upstream/built-in/tool-server.ts";
import { readKeysFile } from "./side-files.ts";

const MAX_REQUEST = 16 * 1024 * 1024;

/** Serves `verify_evidence` over stdio. The keys are read for each call, so a new export takes effect at once. */
export async function serveVerifier(keysFile: string, tenant: string | undefined): Promise<void> {
  readKeysFile(keysFile);
  const tools = [verifyEvidenceTool];
  const verifier = { keys: () => readKeysFile(keysFile), tenant, now: () => new Date() };
  const server = new ToolServer({
    name: "verify-evidence",
    tools: definitionsOf(tools),
    call: (name, args) => runOwnTool(tools, verifier, name, args),
    log: errorsOnly,
  });
  await serveStdio(server, MAX_REQUEST);
}
