/** What an event says. It names the call and holds none of its arguments: a receiver that needs them asks the API. */
import { sessionLabel } from "../../sdk/authority/ending.ts";
import { findExecution } from "../../sdk/authority/resolve.ts";
import { findApproval } from "../../sdk/authority/review.ts";
import { viewApproval, viewExecution } from "../../sdk/authority/views.ts";
import type { Writable } from "../../sdk/binding/raw-json.ts";
import { ledgerOf } from "../../sdk/log/logged-store.ts";
import { currentCheckpoint } from "../../sdk/log/publish.ts";
import { readSession, type Delivery } from "../../sdk/store/outbox.ts";
import type { Relay } from "../relay/relay.ts";
import { consoleLink } from "./links.ts";

export async function dataOf(relay: Relay, { event, tenant_id, subject }: Delivery): Promise<Record<string, Writable>> {
  const { authority, settings } = relay;
  const scope = { tenant: tenant_id };
  if (event === "server.changed") return { tenant_id, server: subject, url: consoleLink(settings, "servers") };
  if (event === "log.checkpoint") {
    return { tenant_id, checkpoint: (await currentCheckpoint(ledgerOf(authority.store), tenant_id)).note };
  }

  if (event.startsWith("execution.")) {
    const execution = viewExecution(await findExecution(authority, scope, subject));
    const { principal_id, server, tool, approval_id, outcome, resolution, late_outcome } = execution;
    const sealed = await readSession(authority.store.database, subject);
    const session_id = authority.keyring.vault.open(sessionLabel(subject), sealed) ?? null;
    const url = consoleLink(settings, `calls/${subject}`);
    return {
      tenant_id,
      principal_id,
      session_id,
      server,
      tool,
      approval_id,
      execution_id: subject,
      outcome,
      resolution,
      late_outcome,
      url,
    };
  }

  const approval = viewApproval(authority, await findApproval(authority, scope, subject));
  const { principal_id, session_id, server, tool, status, rule, quorum, closed_by, note, expires_at } = approval;
  const decision = {
    status,
    rule,
    quorum,
    approvers: approval.votes.map(({ approver }) => approver),
    allowance_id: approval.allowance_id,
    closed_by,
    note,
    expires_at,
  };
  const url = consoleLink(settings, `calls/${subject}`);
  return { tenant_id, principal_id, session_id, server, tool, approval_id: subject, ...decision, url };
}
