/** `onceover policy replay`. It only reads, and the edited rules never reach the gateway. */
import { actsForIn } from "../../../sdk/authority/call.ts";
import { readStored } from "../../../sdk/authority/stored-request.ts";
import type { ApiClient } from "../../../sdk/client/api-client.ts";
import type { Question } from "../../../sdk/policy/verdict.ts";
import type { PastCall, PastCalls } from "../../api/past-calls.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { loadRules } from "./load-rules.ts";
import { Recall, type Finding } from "./recall.ts";
import { reportReplay, type Replayed } from "./replay-report.ts";

export interface ReplayOptions extends RemoteOptions {
  readonly limit: number;
  readonly agent?: string;
  readonly server?: string;
  readonly all?: boolean;
}

const ALWAYS_KEPT = ["tool", "server", "agent", "tenant", "now"];

export async function replayPolicy(edited: string, options: ReplayOptions): Promise<void> {
  const { policy, functions } = await loadRules(edited);
  const recall = new Recall(policy.text, functions);
  const earlier = new Map<string | null, Recall>();

  function replayed(call: PastCall): Replayed {
    const { id, at, principal_id: agent, server, tool, rule } = call;
    const question = questionOf(call);
    const then = earlier.get(call.policy_digest);
    // Only a request lacks a policy, and that it was made shows that a person was needed.
    const action = then?.actionOf(rule) ?? (call.policy_digest === null ? "approve" : "unknown");
    const before: Finding = { action: call.policy_error ? "error" : action, rule };
    const kept = call.annotations_json === null ? ALWAYS_KEPT : [...ALWAYS_KEPT, "annotations"];
    const after =
      call.arguments_json === null
        ? recall.decide(question, kept, then?.evidenceOf(question, before) ?? new Map())
        : policy.decide(question);
    return { id, at, agent, server, tool, before, after: { action: after.action, rule: after.rule } };
  }

  const calls: Replayed[] = [];
  let more = false;
  for await (const { items, policies, next } of pages(await remoteApi(options), options)) {
    for (const [digest, text] of Object.entries(policies)) {
      if (!earlier.has(digest)) earlier.set(digest, new Recall(text));
    }
    const room = options.limit - calls.length;
    calls.push(...items.slice(0, room).map(replayed));
    more = next !== null || items.length > room;
    if (calls.length === options.limit) break;
  }
  reportReplay({ digest: policy.digest, calls, more }, options);
}

async function* pages(api: ApiClient, { agent, server, limit }: ReplayOptions): AsyncGenerator<PastCalls> {
  const query = new URLSearchParams({
    limit: String(Math.min(limit, 1000)),
    ...(agent && { agent }),
    ...(server && { server }),
  });
  for (;;) {
    const page = await api.get<PastCalls>(`policy/calls?${query.toString()}`);
    yield page;
    if (page.next === null) return;
    query.set("after", page.next);
  }
}

function questionOf(call: PastCall): Question {
  const actsFor = actsForIn(readStored(call.attributes_json ?? "{}"));
  return {
    kind: "tool",
    server: call.server,
    name: call.tool,
    args: readStored(call.arguments_json ?? "{}"),
    annotations: readStored(call.annotations_json ?? "{}"),
    agent: call.principal_id,
    tenant: call.tenant_id,
    actsFor: actsFor?.person,
    account: actsFor?.account,
    now: new Date(call.at),
  };
}
