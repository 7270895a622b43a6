/** The thin server: it runs a query and returns the raw rows. It checks nothing, and concludes nothing. */
import { existsSync, readFileSync } from "node:fs";
import { McpServer, type CallToolResult } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { withFaults, type Evidence } from "./faults.ts";
import { Fleet, instant, NOW, PROFILES } from "./fleet.ts";

const { TRIAGE_ENVIRONMENT, TRIAGE_PROFILE, TRIAGE_FAULT_FILE = "" } = process.env;
const profile = PROFILES.find((name) => name === TRIAGE_PROFILE);
if (TRIAGE_ENVIRONMENT !== "demo" || !profile) {
  console.error(
    `This is a simulation. It starts only with TRIAGE_ENVIRONMENT=demo and TRIAGE_PROFILE=${PROFILES.join(" or ")}.`,
  );
  process.exit(1);
}

const fleet = new Fleet(profile);
const HOUR = 3_600_000;

function answer(tool: string, request: Evidence["request"], from: number, to: number): CallToolResult {
  const hostname = request.hostname ?? null;
  const evidence: Evidence = {
    evaluated_at: instant(to),
    schema: "simulated-fleet/1",
    tool,
    profile: String(profile),
    request,
    collected_at: NOW,
    hosts: fleet.hosts(hostname, instant(to)),
    rows: fleet.events(hostname, instant(from), instant(to)),
  };
  const faults = existsSync(TRIAGE_FAULT_FILE) ? readFileSync(TRIAGE_FAULT_FILE, "utf8") : "";
  return { content: [{ type: "text", text: JSON.stringify(withFaults(evidence, faults)) }] };
}

/** A point in time is judged by the hour before it. */
function answerAt(tool: string, request: Evidence["request"]): CallToolResult {
  const time = Date.parse(request.at ?? NOW);
  return answer(tool, request, time - HOUR, time);
}

const hostname = z.string().describe("Such as server-01.");
const time = z.string().describe(`A UTC time in whole seconds, such as ${NOW}, which is the simulation's now.`);

function triageServer(): McpServer {
  const server = new McpServer({ name: "triage", version: "1.0.0" });
  const tool = <Shape extends z.ZodRawShape>(description: string, shape: Shape) => ({
    description: `${description} The fleet is simulated.`,
    inputSchema: z.object(shape),
    annotations: { readOnlyHint: true },
  });
  server.registerTool(
    "triage_server",
    tool("One server's state at a time.", { hostname, at: time.optional() }),
    (args) => answerAt("triage_server", args),
  );
  server.registerTool("fleet_health", tool("Every server's state at a time.", { at: time.optional() }), (args) =>
    answerAt("fleet_health", args),
  );
  server.registerTool(
    "investigate_timeline",
    tool("One server's events in [frm, to).", { hostname, frm: time, to: time }),
    (args) => answer("investigate_timeline", args, Date.parse(args.frm), Date.parse(args.to)),
  );
  return server;
}

serveStdio(triageServer);
