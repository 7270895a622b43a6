import type { Log } from "../../sdk/logger.ts";
import type { SqlLimits, SqlSettings } from "../config/sql-schema.ts";
import { ToolServer } from "../upstream/built-in/tool-server.ts";
import { Boundary } from "./boundary.ts";
import { TOOLS } from "./definitions.ts";
import { SqlTools } from "./tools.ts";
import { tracer } from "./trace.ts";

/** The SQL tools as an MCP server. */
export function sqlServer(settings: SqlSettings, limits: () => SqlLimits, log: Log): ToolServer {
  const boundary = new Boundary(settings, limits);
  const tools = new SqlTools(
    boundary,
    tracer(log, settings.trace, () => limits().sqlText),
  );
  return new ToolServer({
    name: "onceover-sql",
    tools: TOOLS,
    call: async (name, args, signal) => tools.call(name, args.rounded() ?? {}, signal),
    close: () => boundary.close(),
    log,
  });
}
