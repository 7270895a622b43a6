import { z } from "zod";
import { findApproval } from "../../sdk/authority/review.ts";
import { viewApproval } from "../../sdk/authority/views.ts";
import type { JsonObject } from "../../sdk/binding/json.ts";
import { readJson } from "../../sdk/binding/read-json.ts";
import { NotFound } from "../../sdk/errors.ts";
import type { Signal } from "../../sdk/signal.ts";
import { within } from "../../sdk/within.ts";
import { agentScope } from "../auth/agent-scope.ts";
import type { AgentSettings } from "../config/settings.ts";
import { plainPeer } from "../relay/peer.ts";
import type { Relay } from "../relay/relay.ts";
import { findTarget, type Target } from "../relay/target.ts";
import { CLIENT_INFO } from "../upstream/wire.ts";
import { ownTool, type OwnTool } from "./tool.ts";
import { verifyEvidenceTool } from "./verify-evidence.ts";

export const OWN_SERVER = "onceover";

interface Asker {
  readonly relay: Relay;
  readonly agent: AgentSettings;
  readonly signal: Signal;
}

const verifyEvidence: OwnTool<Asker> = {
  ...verifyEvidenceTool,
  read({ relay: { authority }, agent }, args, raw) {
    const verifier = {
      keys: () => authority.keyring.keySet(),
      tenant: agent.tenant,
      now: () => new Date(authority.store.clock.now()),
    };
    return verifyEvidenceTool.read(verifier, args, raw);
  },
};

const getApproval = ownTool({
  name: "get_approval",
  description:
    "Reads one of this agent's own approvals: its status, its votes, the note of a denial, and its exact arguments.",
  input: z.strictObject({ approval_id: z.string() }),
  async read({ relay: { authority }, agent }: Asker, { approval_id: id }) {
    return viewApproval(authority, await findApproval(authority, agentScope(agent), id));
  },
});

const previewPolicy = ownTool({
  name: "preview_policy",
  description:
    "Says whether the rules would allow a call of this agent's, deny it, or hold it for a person. It asks nobody and runs " +
    "nothing, and the call itself is decided afresh.",
  input: z.strictObject({
    server: z.string(),
    tool: z.string().describe("The tool's name at its own server."),
    arguments: z.looseObject({}).optional(),
  }),
  async read(asker: Asker, { server, tool }, raw) {
    const { relay, agent } = asker;
    const args = readJson(raw.get("arguments")?.text ?? "{}", relay.settings.limits.nesting) as JsonObject;
    const annotations = (await targetOf(asker, server, tool))?.tool.annotations ?? {};
    const now = new Date(relay.authority.store.clock.now());
    const question = {
      kind: "tool",
      server,
      name: tool,
      args,
      annotations,
      agent: agent.name,
      tenant: agent.tenant,
      now,
    } as const;
    const verdict = relay.settings.policy.decide(question);
    const { action, rule } = verdict;
    if (verdict.action === "error") return { action, rule, message: verdict.message };
    return { action, rule, quorum: verdict.action === "approve" ? verdict.terms.quorum : undefined };
  },
});

/** Undefined for a server whose tools the caller runs. A tool that is withheld from the agent gets no verdict. */
async function targetOf({ relay, agent, signal }: Asker, server: string, tool: string): Promise<Target | undefined> {
  const settings = relay.settings.servers.get(server);
  if (settings?.type === "external" && settings.tenants.includes(agent.tenant)) return undefined;
  const wanted = { server, roots: undefined, findTool: ({ tools }: Target["catalog"]) => tools.get(tool) };
  const target = await findTarget(relay, plainPeer(agent, signal), wanted, false);
  if ("code" in target) throw new NotFound(target.code, target.message);
  const [objection] = target.objections;
  if (objection) throw new NotFound(objection.code, objection.message);
  return target;
}

const gatewayStatus = ownTool({
  name: "gateway_status",
  description: "Says who this agent is to the gateway, and whether the database and each of its servers answer.",
  input: z.strictObject({}),
  async read({ relay: { authority, upstreams, settings }, agent }: Asker) {
    const answered = await within(2000, authority.store.database.query("select 1")).catch(() => "overdue");
    return {
      version: CLIENT_INFO.version,
      agent: agent.name,
      tenant: agent.tenant,
      store: answered === "overdue" ? "unavailable" : "ready",
      policy_digest: settings.policy.digest,
      servers: upstreams.status(agent.tenant).map(({ name, state }) => ({ name, state })),
    };
  },
});

export const OWN_TOOLS: readonly OwnTool<Asker>[] = [verifyEvidence, getApproval, previewPolicy, gatewayStatus];
