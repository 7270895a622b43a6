/** A call as a program describes it, in the body of a request for approval or for execution. */
import { z } from "zod";
import { refuse } from "../../sdk/authority/block.ts";
import { ACCOUNT, ACCOUNT_ID, ON_BEHALF_OF, type Call } from "../../sdk/authority/call.ts";
import type { Stopped } from "../../sdk/authority/decision.ts";
import { bindExternal } from "../../sdk/authority/external.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import type { AgentSettings, ServerSettings } from "../config/settings.ts";
import { bind, refuseUnbound } from "../relay/bind.ts";
import { plainPeer } from "../relay/peer.ts";
import type { Asked } from "./route.ts";

export const callBody = z.strictObject({
  server: z.string().describe("A server's name or identity."),
  tool: z.string().describe("The upstream's own name for the tool."),
  arguments: z.unknown().optional().describe("A JSON object. Its text is kept exactly."),
  session_id: z.string().nullish(),
  schema: z.unknown().optional().describe("For a server of type external: the tool's definition, bound into the call."),
  attributes: z.unknown().optional().describe("For a server of type external: a JSON object, bound into the context."),
  tenant_id: z.string().optional().describe("If given, it must be the token's."),
  principal_id: z.string().optional().describe("If given, it must be the token's."),
});

export const certificateView = z.looseObject({
  canon: z.string(),
  content: z.looseObject({}),
  content_hash: z.string(),
  signature: z.string(),
});

export const decisionView = z.object({
  allowed: z.boolean(),
  action: z.enum(["ALLOW", "BLOCK"]),
  reason_codes: z.array(z.string()),
  message: z.string(),
  retry_after_ms: z.number().optional(),
  approval_id: z.uuid().nullable(),
  execution_id: z.uuid().nullable(),
  certificate: certificateView,
});

/** For values that hold no number a double could not. */
export function plain(value: object): RawJson {
  return RawJson.trusted(JSON.stringify(value));
}

type CallAsked = Asked<AgentSettings, unknown, z.infer<typeof callBody>>;

/** With `externalOnly`, a server that the gateway relays to is unknown: its calls are run by the gateway alone. */
export async function bindBody(asked: CallAsked, externalOnly: boolean): Promise<Call | Stopped> {
  const { relay, caller: agent, body, raw, signal } = asked;
  const server = findServer(asked);
  const { tool, session_id: sessionId = null } = body;
  const identity = { tenantId: agent.tenant, principalId: agent.name };
  if ((body.tenant_id ?? agent.tenant) !== agent.tenant || (body.principal_id ?? agent.name) !== agent.name) {
    const message = `This token is for ${JSON.stringify(agent.name)} of tenant ${JSON.stringify(agent.tenant)}, and the call names another.`;
    const attempt = { ...identity, server: server?.identity ?? body.server, tool };
    return refuse(relay.authority, attempt, [{ code: "context_digest_mismatch", message }]);
  }
  const argumentsJson = raw.get("arguments")?.text ?? "{}";
  const schemaJson = raw.get("schema")?.text ?? "null";
  const attributesJson = raw.get("attributes")?.text ?? "{}";
  if (!server || server.type === "external" || externalOnly) {
    const vouched = withPerson(RawJson.parse(attributesJson), agent);
    if (vouched === undefined) {
      const message = `The attributes ${ON_BEHALF_OF} and ${ACCOUNT} come from the agent's credential, and the call names others.`;
      const attempt = { ...identity, server: server?.identity ?? body.server, tool };
      return refuse(relay.authority, attempt, [{ code: "context_digest_mismatch", message }]);
    }
    const call = {
      server: body.server,
      tool,
      argumentsJson,
      schemaJson,
      caller: { ...identity, sessionId, attributesJson: vouched },
    };
    return bindExternal(relay.authority, server?.type === "external" ? server : undefined, call);
  }

  const peer = plainPeer(agent, signal);
  const wanted = { server: server.name, tool, argumentsJson, sessionId, roots: undefined };
  if (schemaJson !== "null" || !/^\{\s*\}$/.test(attributesJson)) {
    const message = "Only a server of type external takes schema and attributes.";
    return refuseUnbound(relay, peer, wanted, { code: "invalid_arguments", message });
  }
  const bound = await bind(relay, peer, wanted, false);
  return "code" in bound ? refuseUnbound(relay, peer, wanted, bound) : bound.call;
}

/** The attributes with the person whom the credential names. Undefined if they name another, or an account. */
function withPerson(attributes: RawJson, { actsFor }: AgentSettings): string | undefined {
  if (attributes.isObject && (attributes.get(ACCOUNT) ?? attributes.get(ACCOUNT_ID))) return undefined;
  const claimed = attributes.isObject ? attributes.get(ON_BEHALF_OF) : undefined;
  if (claimed) return actsFor !== undefined && claimed.asString() === actsFor ? attributes.text : undefined;
  // What is not an object, or repeats a key, is left as it is for binding to refuse.
  if (actsFor === undefined || !attributes.isObject || attributes.repeatsKey) return attributes.text;
  return attributes.with({ [ON_BEHALF_OF]: actsFor }).text;
}

function findServer({ relay, caller, body }: CallAsked): ServerSettings | undefined {
  const { servers } = relay.settings;
  const server = servers.get(body.server) ?? [...servers.values()].find(({ identity }) => identity === body.server);
  return server?.tenants.includes(caller.tenant) ? server : undefined;
}
