/** Each way in which the three accounts can disagree has to be noticed, and put down to the right claim. */
import { expect, test } from "vitest";
import { check } from "./checker.js";
import { intentOf } from "./intent.js";

const args = { cents: 100 };
const intent = intentOf("pay", args);
const mcp = { server: "mcp://bank", approval_id: "a1", approved_digests: { intent }, executed_digests: { intent } };
const line = (hash, content, ids) => ({
  certificate: { content_hash: hash, content: { ...content, mcp: { ...mcp, ...ids } } },
});
const allow = (id) => line(`allow ${id}`, { action: "ALLOW" }, { execution_id: id });
const outcome = (id, name) => line(`outcome ${id}`, { kind: "mcp_outcome", outcome: name }, { execution_id: id });
const arrival = { receipt: 1, server: "bank", tool: "pay", args, allow: "allow e1" };

function goodRun() {
  return {
    bundle: [line("grant", { event: "grant", approvers: ["dana"] }), allow("e1"), outcome("e1", "SUCCEEDED")],
    upstream: [arrival],
    told: [
      { voted: "a1", approver: "dana", server: "bank", intent },
      { status: "EXECUTED", execution_id: "e1", intent, receipt: 1, certificates: ["allow e1", "outcome e1"] },
    ],
  };
}

async function brokenClaims(run) {
  const { violations } = await check(run);
  return Object.keys(violations).filter((claim) => violations[claim].count > 0);
}

/** Replaces the execution's end, of which the client then heard nothing. */
function endWith(run, ...lines) {
  run.bundle.splice(2, 1, ...lines);
  run.told.pop();
}

const lateNotSent = { kind: "mcp_resolution", resolution: "not_executed", late: { outcome: "NOT_DISPATCHED" } };
const DAMAGE = [
  ["a call that arrives twice", "once", (run) => run.upstream.push({ ...arrival, receipt: 2 })],
  ["a second ALLOW", "once", (run) => run.bundle.push(allow("e2"), outcome("e2", "NOT_DISPATCHED"))],
  ["other arguments", "approved", (run) => (run.upstream = [{ ...arrival, args: { cents: 101 } }])],
  ["another server", "approved", (run) => (run.upstream = [{ ...arrival, server: "vault" }])],
  ["a call with no ALLOW", "approved", (run) => run.upstream.push({ ...arrival, receipt: 2, allow: undefined })],
  ["an ALLOW with no grant", "approved", (run) => run.bundle.shift()],
  ["a grant that nobody voted for", "approved", (run) => run.told.shift()],
  ["a revoked approval that ran", "approved", (run) => run.bundle.push(line("revocation", { event: "revocation" }))],
  ["another call's result", "approved", (run) => (run.told[1].receipt = 7)],
  ["a success that never arrived", "approved", (run) => (run.upstream.pop(), run.told.pop())],
  ["a certificate that is gone", "kept", (run) => run.told.push({ certificates: ["vote"] })],
  ["a revocation that is gone", "kept", (run) => run.told.push({ revoked: "a1" })],
  ["an execution that is gone", "kept", (run) => run.told.push({ status: "EXECUTED", execution_id: "e2" })],
  ["a checkpoint of another log", "kept", (run) => run.told.push({ checkpoint: "origin\n2\nAAAA\n" })],
  ["a checkpoint of a longer log", "kept", (run) => run.told.push({ checkpoint: "origin\n4\nAAAA\n" })],
  ["a false NOT_DISPATCHED in the log", "unsent", (run) => endWith(run, outcome("e1", "NOT_DISPATCHED"))],
  [
    "a false NOT_DISPATCHED that came late",
    "unsent",
    (run) => endWith(run, outcome("e1", "OUTCOME_UNKNOWN"), line("late", lateNotSent, { execution_id: "e1" })),
  ],
  ["a false NOT_DISPATCHED to a client", "unsent", (run) => (run.told[1].status = "NOT_DISPATCHED")],
  ["an execution with no outcome", "closed", (run) => endWith(run)],
  ["an unresolved unknown", "closed", (run) => endWith(run, outcome("e1", "OUTCOME_UNKNOWN"))],
];

test("accounts that agree break no claim", async () => {
  expect(await brokenClaims(goodRun())).toEqual([]);
});

test.each(DAMAGE)("%s breaks the claim `%s`", async (_name, claim, damage) => {
  const run = goodRun();
  damage(run);
  expect(await brokenClaims(run)).toEqual([claim]);
});
