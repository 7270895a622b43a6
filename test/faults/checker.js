/**
 * Compares three accounts of a run: the exported bundle, the upstream's own record, and what clients were told.
 * It shares no code with the product. Signatures are left to `verify-evidence`.
 */
import { intentOf } from "./intent.js";
import { Ledger } from "./ledger.js";

export const CLAIMS = {
  once: "no approval executed twice",
  approved: "nothing executed that differs from its approval or lacks an ALLOW",
  kept: "no acknowledged record lost",
  unsent: "no NOT_DISPATCHED that was dispatched",
  closed: "no execution left open",
};

const EXAMPLES = 5;
const ANSWERED = ["SUCCEEDED", "FAILED"];

/** Each account is an iterable of its lines, parsed. Gives `counts`, and for each claim its `violations`. */
export async function check({ bundle, upstream, told }) {
  const violations = Object.fromEntries(Object.keys(CLAIMS).map((claim) => [claim, { count: 0, examples: [] }]));
  function violate(claim, text) {
    if (violations[claim].count++ < EXAMPLES) violations[claim].examples.push(text);
  }
  const ledger = new Ledger();
  for await (const { certificate } of bundle) if (certificate) ledger.add(certificate);

  const counts = { certificates: ledger.hashes.size, approvals: ledger.grants.size, arrivals: 0 };
  for await (const arrival of upstream) {
    counts.arrivals++;
    checkArrival(ledger, arrival, violate);
  }
  const votes = new Set();
  const answers = {};
  const acknowledged = new Set();
  const checkpoints = new Set();
  for await (const entry of told) {
    if (entry.voted) votes.add(voteOf(entry.voted, entry.approver, `mcp://${entry.server}`, entry.intent));
    if (entry.status) tally(answers, entry.replayed ? `${entry.status} (replayed)` : entry.status);
    if (entry.checkpoint) checkpoints.add(entry.checkpoint);
    for (const hash of entry.certificates ?? []) acknowledged.add(hash);
    checkTold(ledger, entry, violate);
  }
  for (const hash of acknowledged) if (!ledger.hashes.has(hash)) violate("kept", `${hash} is not in the bundle`);
  for (const note of checkpoints) {
    const [, size, root] = note.split("\n");
    if (ledger.rootAt(Number(size)) !== root) violate("kept", `the bundle does not extend the checkpoint at ${size}`);
  }
  checkApprovals(ledger, votes, violate);
  const ends = checkExecutions(ledger, violate);
  const seen = { answers, acknowledged: acknowledged.size, checkpoints: checkpoints.size };
  return { counts: { ...counts, ...ends, ...seen }, violations };
}

const tally = (counts, name) => (counts[name] = (counts[name] ?? 0) + 1);
const voteOf = (...parts) => parts.join(" ");

function checkArrival(ledger, { receipt, server, tool, args, allow }, violate) {
  const execution = ledger.allows.get(allow);
  if (!execution) return violate("approved", `call ${receipt} reached the upstream with no ALLOW in the bundle`);
  execution.receipts.push(receipt);
  const grant = ledger.grants.get(execution.approval);
  if (!grant) return violate("approved", `call ${receipt} reached the upstream with no grant in the bundle`);
  const intent = intentOf(tool, args);
  if (![execution, grant].every((each) => each.intent === intent && each.server === `mcp://${server}`)) {
    violate("approved", `call ${receipt} differs from approval ${execution.approval}`);
  }
}

function checkTold(ledger, { status, execution_id: id, intent, receipt, revoked }, violate) {
  if (revoked && !ledger.revoked.has(revoked)) violate("kept", `the revocation of ${revoked} is not in the bundle`);
  if (!["EXECUTED", "NOT_DISPATCHED"].includes(status)) return;
  const execution = ledger.executions.get(id);
  if (!execution) return violate("kept", `a client was told ${status} of ${id}, which is not in the bundle`);
  if (status === "NOT_DISPATCHED") {
    if (execution.receipts.length > 0) violate("unsent", `a client was told NOT_DISPATCHED of ${id}, which arrived`);
    return;
  }
  if (!ANSWERED.includes(execution.late ?? execution.outcome)) {
    violate("kept", `a client was told EXECUTED of ${id}, and the bundle has no answer for it`);
  }
  if (!execution.receipts.includes(receipt) || execution.intent !== intent) {
    violate("approved", `a client was given receipt ${receipt} for ${id}, which is not that of its call`);
  }
}

function checkApprovals(ledger, votes, violate) {
  for (const [id, { approvers, server, intent, executions }] of ledger.grants) {
    const receipts = executions.flatMap((execution) => execution.receipts);
    if (receipts.length > 1) violate("once", `approval ${id} reached the upstream as calls ${receipts.join(", ")}`);
    else if (executions.length > 1) violate("once", `approval ${id} has ${executions.length} ALLOWs`);
    if (receipts.length > 0 && ledger.revoked.has(id)) violate("approved", `approval ${id} ran though it was revoked`);
    if (!approvers.every((approver) => votes.has(voteOf(id, approver, server, intent)))) {
      violate("approved", `approval ${id} grants a call that its approvers did not vote for`);
    }
  }
}

function checkExecutions(ledger, violate) {
  const ends = { outcomes: {}, resolutions: {}, arrivedAfterResolution: 0 };
  for (const [id, { outcome, late, resolution, resolvedBy, receipts }] of ledger.executions) {
    const arrived = receipts.length > 0;
    tally(ends.outcomes, outcome ?? "open");
    if (resolution) tally(ends.resolutions, `${resolution}, by ${resolvedBy}`);
    if (!outcome) violate("closed", `execution ${id} has no outcome`);
    if (outcome === "OUTCOME_UNKNOWN" && !resolution) violate("closed", `execution ${id} is unknown and unresolved`);
    if (arrived && (late ?? outcome) === "NOT_DISPATCHED") violate("unsent", `execution ${id} reached the upstream`);
    if (!arrived && ANSWERED.includes(late ?? outcome)) {
      violate("approved", `execution ${id} has an answer, and the upstream has no call under its ALLOW`);
    }
    // Bytes that had left the gateway in time can be held up by the network until after the operator has looked.
    if (arrived && resolution === "not_executed") ends.arrivedAfterResolution++;
  }
  return ends;
}
