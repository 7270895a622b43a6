/** Run it with `npx tsx examples/send-email.ts`. It needs no gateway, database or network. */
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Onceover, verifyEvidence } from "onceover";

interface Mail {
  to: string;
  subject: string;
}

const sent: Mail[] = [];

function sendEmail(mail: Mail): { queued: true } {
  sent.push(mail);
  return { queued: true };
}

const dataDir = await mkdtemp(join(tmpdir(), "onceover-example-"));
const gate = await Onceover.embedded({ dataDir });

try {
  const mail = { to: "ann@acme.example", subject: "The quarter's figures" };
  const context = { tenantId: "acme", principalId: "agent-1", sessionId: "sess-1" };
  const call = { tool: "send_email", arguments: mail, server: "mcp://mail.internal", context };

  // Your program has shown this mail to Dana, who said yes.
  const { approvalId, status } = await gate.approveMcpCall(call, { approver: "dana" });
  const approved = { ...call, context: { ...context, approvalId } };
  console.log(`Mail to ${mail.to}: ${status}`);

  const first = await gate.governMcpCall(approved, sendEmail);
  console.log(`Sending it: ${first.action}, ${first.outcome}`);
  assert.equal(first.outcome, "SUCCEEDED");

  const redirected = { ...mail, to: "eve@elsewhere.example" };
  const second = await gate.governMcpCall({ ...approved, arguments: redirected }, sendEmail);
  console.log(`The same approval, for ${redirected.to}: ${second.action} (${second.reasonCodes.join(", ")})`);
  assert.equal(second.action, "BLOCK");

  // An auditor needs only the certificate and the public keys.
  const keys = await gate.keys();
  const verdict = await verifyEvidence("mcp_execution", second.certificate, { keys, expectedTenant: "acme" });
  assert.ok(verdict.valid);
  const { approved_digests, executed_digests } = verdict.content.mcp;
  console.log(`The block's certificate is valid for tenant ${verdict.content.tenant_id}`);
  console.log(`  approved intent: ${approved_digests?.intent}`);
  console.log(`  executed intent: ${executed_digests?.intent}`);
  assert.notEqual(approved_digests?.intent, executed_digests?.intent);

  console.log(`Mails sent: ${sent.length}`);
  assert.deepEqual(sent, [mail]);
} finally {
  await gate.close();
  await rm(dataDir, { recursive: true });
}
