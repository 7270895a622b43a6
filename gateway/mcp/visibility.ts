/** What the rules say of resources and prompts, which they can allow or deny but never hold. */
import type { JsonObject } from "../../sdk/binding/json.ts";
import type { Question } from "../../sdk/policy/verdict.ts";
import type { Endpoint } from "./endpoint.ts";
import { OWN_ERROR, RpcError } from "./rpc.ts";

type Kind = Question["kind"];

export function questionFor(
  { relay, agent }: Endpoint,
  kind: Kind,
  server: string,
  name: string,
  args: JsonObject = {},
): Question {
  const now = new Date(relay.authority.store.clock.now());
  return {
    kind,
    server,
    name,
    args,
    agent: agent.name,
    tenant: agent.tenant,
    actsFor: agent.actsFor,
    annotations: {},
    now,
  };
}

/** A rule that needs arguments to decide leaves the item listed, and decides when it is asked for. */
export function isListed(endpoint: Endpoint, kind: Kind, server: string, name: string): boolean {
  return endpoint.relay.settings.policy.decide(questionFor(endpoint, kind, server, name)).action !== "deny";
}

export function requireAllowed(endpoint: Endpoint, kind: Kind, server: string, name: string, args?: JsonObject): void {
  const { relay, agent } = endpoint;
  const verdict = relay.settings.policy.decide(questionFor(endpoint, kind, server, name, args));
  if (verdict.action === "allow") return;
  const { rule } = verdict;
  relay.log.info({ tenant: agent.tenant, agent: agent.name, server, kind, rule }, "a read was denied");
  const [code, why] =
    verdict.action === "error"
      ? ["policy_error", `could not be evaluated: ${verdict.message}`]
      : ["policy_denied", `denies this ${kind}`];
  throw new RpcError(OWN_ERROR.denied, `ONCEOVER BLOCKED reason_codes=${code}\nRule ${JSON.stringify(rule)} ${why}.`, {
    reason_codes: [code],
  });
}
