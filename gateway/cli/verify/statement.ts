import { differingDigests } from "../../../sdk/binding/digests.ts";
import type { Content, ContentOf, Outcome } from "../../../sdk/evidence/certificate.ts";
import { q } from "./words.ts";

const ENDINGS: Readonly<Record<Outcome, string>> = {
  SUCCEEDED: "the tool ran and answered",
  FAILED: "the tool ran and answered with an error",
  NOT_DISPATCHED: "the call was never sent",
  OUTCOME_UNKNOWN: "nobody knows whether the tool ran",
};

const WITNESSES = {
  gateway: "The gateway saw this itself.",
  caller: "That is the word of the program that ran the tool.",
  recovery: "No answer was recorded in time.",
};

/** What a certificate says, in a sentence or two. */
export function statementOf(content: Content): string {
  switch (content.kind) {
    case "mcp_approval":
      return approval(content);
    case "mcp_execution":
      return decision(content);
    case "mcp_outcome": {
      const { outcome, reported_by, withheld, mcp } = content;
      const kept = withheld === undefined ? "" : ` Its answer was withheld from the agent, as ${q(withheld)}.`;
      return `Execution ${mcp.execution_id} ended as ${outcome}: ${ENDINGS[outcome]}. ${WITNESSES[reported_by]}${kept}`;
    }
    case "mcp_resolution": {
      const { late, approver, resolution, mcp } = content;
      if (late) return `A late answer came for execution ${mcp.execution_id}: ${ENDINGS[late.outcome]}.`;
      const who = approver ? q(approver.id) : `The ${content.reported_by}`;
      return `${who} resolved the unknown outcome of execution ${mcp.execution_id} as ${resolution}.`;
    }
    case "trust_change":
      return trustChange(content);
  }
}

function approval(content: ContentOf<"mcp_approval">): string {
  switch (content.event) {
    case "vote":
      return `${q(content.approver.id)} voted to approve this exact call.`;
    case "denial":
      return `${q(content.approver.id)} denied this call.`;
    case "lift":
      return `${q(content.approver.id)} lifted the denial of this call.`;
    case "revocation":
      return `${content.approver ? q(content.approver.id) : "The gateway"} revoked the approval of this call.`;
    case "grant":
      return `${content.approvers.map(q).join(" and ")} approved this exact call, to run once by ${content.expires_at}.`;
  }
}

function decision({ action, reason_codes, policy, round, allowance, mcp }: ContentOf<"mcp_execution">): string {
  if (action === "BLOCK") {
    const { approved_digests: approved, executed_digests: executed } = mcp;
    const differing = approved && executed ? differingDigests(approved, executed) : [];
    const how = differing.length > 0 ? ` It differs from the approved call in its ${differing.join(" and ")}.` : "";
    return `The gateway blocked this call (${reason_codes.join(", ")}).${how}`;
  }
  if (round) return `The gateway allowed round ${round.number} of execution ${mcp.execution_id}.`;
  const unapproved =
    allowance === undefined
      ? `Rule ${q(policy.rule)} allows it, and no person was asked.`
      : `Allowance ${allowance} covers it under rule ${q(policy.rule)}. No person approved this call.`;
  const ground = mcp.approval_id === null ? unapproved : `It spent approval ${mcp.approval_id} on it.`;
  return `The gateway allowed this exact call as execution ${mcp.execution_id}. ${ground}`;
}

function trustChange({ change }: ContentOf<"trust_change">): string {
  switch (change.type) {
    case "policy":
      return `Policy ${change.digest} came into force.`;
    case "stop":
    case "stop_lifted": {
      const calls = change.name === null ? "all calls" : `the calls of ${change.scope} ${q(change.name)}`;
      return `${q(change.approver.id)} ${change.type === "stop" ? "stopped" : "lifted the stop on"} ${calls}.`;
    }
    case "allowance": {
      const { approver, principal_id: agent, on_behalf_of: user, tool, server, calls, expires_at } = change;
      const whom = `agent ${q(agent)}${user === null ? "" : `, acting for ${q(user)},`}`;
      const count = calls === null ? "" : calls === 1 ? ", once" : `, at most ${calls} times`;
      const when = change.condition_digest === null ? "with any arguments" : "under a condition";
      return `${q(approver.id)} allowed ${whom} to call ${q(tool)} of ${q(server)} unasked, ${when}${count}, until ${expires_at}.`;
    }
    case "allowance_revoked":
      return `${change.approver ? q(change.approver.id) : "The gateway"} revoked allowance ${change.allowance}.`;
    case "pin":
      return `${change.approver ? q(change.approver.id) : "The gateway"} pinned ${q(change.server)} as ${change.digest}.`;
    case "promotion":
      return `${q(change.approver.id)} promoted the experimental tool ${q(change.tool)} of ${q(change.server)}.`;
    case "passkey_enrolled": {
      const warrant = change.vouched_by ? "an earlier passkey" : "an enrolment code";
      return `${q(change.approver.id)} enrolled passkey ${q(change.label)}, with ${warrant}.`;
    }
    case "passkey_removed":
      return `${q(change.approver.id)} removed a passkey of ${q(change.owner)}.`;
    case "key_rotation":
      return `Key ${change.key_id} took over the signing from key ${change.previous_key_id}.`;
    case "key_revocation":
      return `Key ${change.key_id} was revoked.`;
    case "new_log":
      return `A new log was opened after a restore. It follows ${change.previous.origin}.`;
    default:
      return `What the gateway trusts was changed: ${JSON.stringify(change)}.`;
  }
}
