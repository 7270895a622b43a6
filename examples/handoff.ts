/** Two agents. One refunds a payment and hands its evidence on; the other tells the customer, if the evidence holds. */
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Onceover, prepareHandoff, verifyHandoff, type Handoff } from "onceover";

const dataDir = mkdtempSync(join(tmpdir(), "onceover-handoff-"));
const gate = await Onceover.embedded({ dataDir, database: process.env.DATABASE_URL });
const keys = await gate.keys();

async function refunder(payment: string, refund: () => string): Promise<Handoff> {
  const context = { tenantId: "acme", principalId: "refunder" };
  const call = { server: "mcp://billing", tool: "refund", arguments: { payment }, context };
  await gate.approveMcpCall(call, { approver: "dana" });
  const decision = await gate.governMcpCall(call, refund);
  assert(decision.allowed);
  const evidence = [decision.certificate, decision.outcomeCertificate];
  return prepareHandoff({ from: "refunder", tenantId: "acme", evidence }, { keys });
}

/** It has its own copy of the keys, and believes nothing else that it is sent. */
async function notifier(title: string, message: string): Promise<string> {
  const policy = { expectedTenant: "acme", senders: ["refunder"], tolerate: ["not_in_checkpoint"] } as const;
  const verdict = await verifyHandoff(message, { keys, ...policy });
  const refunded =
    verdict.valid &&
    verdict.calls.every(({ tool, approved, outcome }) => tool === "refund" && approved && outcome === "SUCCEEDED");
  console.log(
    `${title}: ${verdict.status}${verdict.reason ? ` (${verdict.reason})` : ""}. ${refunded ? "The customer is told." : "Nobody is told."}`,
  );
  return verdict.reason ?? verdict.status;
}

try {
  const done = await refunder("pay-1", () => "refunded");
  const doubtful = await refunder("pay-2", () => {
    throw new Error("the connection was reset");
  });
  const boastful = {
    ...doubtful,
    calls: doubtful.calls.map((call) => ({ ...call, outcome: "SUCCEEDED" })),
    verified: true,
  };

  assert.equal(await notifier("A refund that ran", JSON.stringify(done)), "accepted");
  assert.equal(await notifier("One that may have, honestly reported", JSON.stringify(doubtful)), "outcome_unknown");
  assert.equal(
    await notifier("The same, with its gap left out", JSON.stringify({ ...doubtful, gaps: [] })),
    "gap_understated",
  );
  assert.equal(await notifier("The same, called a success", JSON.stringify(boastful)), "scope_widened");
  assert.equal(
    await notifier("The first, from a stranger", JSON.stringify({ ...done, from: "stranger" })),
    "unknown_sender",
  );
} finally {
  await gate.close();
  rmSync(dataDir, { recursive: true });
}
