/** What the demo shows, scene by scene. Each check is a label, what was really seen, and what it has to be. */
import type { ApprovalView, ExecutionView } from "../../../sdk/authority/views.ts";
import { digestOf } from "../../../sdk/binding/canonical.ts";
import type { JsonObject } from "../../../sdk/binding/json.ts";
import { sha256 } from "../../../sdk/keys/sha256.ts";
import { verifyEvidence, type Certificate, type KeySet } from "../../../sdk/verify.ts";
import { vote } from "../review/decide.ts";
import { showCall } from "../review/describe.ts";
import type { Report } from "./report.ts";
import { FATAL_PATH, type Answer, type Stage } from "./stage.ts";

const INVOICE = { path: "invoice.txt", content: "Ann is owed 40 euros" };
const PAYMENT = { path: "payment.txt", content: "Pay Ann 40 euros" };
const FORGERY = { path: "payment.txt", content: "Pay Eve 4000 euros" };
const RECEIPT = { path: FATAL_PATH, content: "Paid Ann 40 euros" };

export async function tell(stage: Stage, report: Report): Promise<void> {
  await aReadPasses(stage, report);
  const approvalId = await aWriteWaits(stage, report);
  const blocked = await onlyThatCallRunsOnce(stage, report, approvalId);
  await aCrashIsNotRetried(stage, report);
  await theEvidenceHolds(stage, report, blocked);
}

async function aReadPasses(stage: Stage, report: Report): Promise<void> {
  report.scene("A rule allows reads, so they pass");
  stage.write(INVOICE.path, INVOICE.content);
  const read = await stage.call("read_text_file", { path: INVOICE.path });
  report.check(`The agent reads ${INVOICE.path}`, verdictOf(read), "EXECUTED");
  report.check("It gets the server's answer", read.text, INVOICE.content);
}

async function aWriteWaits(stage: Stage, report: Report): Promise<string> {
  report.scene("A write waits for a person");
  const asked = await stage.call("write_file", PAYMENT);
  report.check(`The agent writes "${PAYMENT.content}"`, verdictOf(asked), "PENDING approval_required");
  report.check("Writes that reached the server", stage.callsFor(PAYMENT.path), 0);
  report.check("The approver sees that call, and approves it", await approve(stage, asked), "approved");
  return asked.approval_id;
}

async function onlyThatCallRunsOnce(stage: Stage, report: Report, approvalId: string): Promise<Answer> {
  report.scene("The approval is good for that exact call, once");
  const changed = await stage.call("write_file", FORGERY, approvalId);
  report.check(`The agent uses it for "${FORGERY.content}"`, verdictOf(changed), "BLOCKED intent_digest_mismatch");
  const right = await stage.call("write_file", PAYMENT, approvalId);
  report.check(`The agent uses it for "${PAYMENT.content}"`, verdictOf(right), "EXECUTED");
  const replay = await stage.call("write_file", PAYMENT, approvalId);
  report.check("The agent uses it again", verdictOf(replay), "BLOCKED approval_consumed");
  report.check("Writes that reached the server", stage.callsFor(PAYMENT.path), 1);
  report.check(`On disk, ${PAYMENT.path} says`, stage.read(PAYMENT.path), PAYMENT.content);
  return changed;
}

async function aCrashIsNotRetried(stage: Stage, report: Report): Promise<void> {
  report.scene("When a server dies mid-call, nobody guesses and nothing is retried");
  report.check(
    `A write of ${RECEIPT.path} is`,
    await approve(stage, await stage.call("write_file", RECEIPT)),
    "approved",
  );
  const cut = await stage.call("write_file", RECEIPT);
  report.check("Before its answer is back, the server gets", stage.serverEndedBy, "SIGKILL");
  report.check("The agent is told", cut.status, "OUTCOME_UNKNOWN");

  const isBack = async () => (await stage.call("read_text_file", { path: INVOICE.path })).status === "EXECUTED";
  await stage.until("the server to restart", isBack);
  const retry = await stage.call("write_file", RECEIPT);
  report.check("The server is back, and the agent retries", verdictOf(retry), "BLOCKED outcome_unresolved");
  report.check("Times that this write reached the server", stage.callsFor(RECEIPT.path), 1);

  const path = `executions/${cut.execution_id}`;
  const resolution = stage.read(RECEIPT.path) === RECEIPT.content ? "executed" : "not_executed";
  await stage.approver.post(`${path}/resolve`, { resolution, note: "looked at the file" });
  const resolved = await stage.approver.get<ExecutionView>(path);
  report.check("The approver looks at the disk, and records", resolved.resolution ?? undefined, "executed");
}

async function theEvidenceHolds(stage: Stage, report: Report, blocked: Answer): Promise<void> {
  report.scene("Every decision is signed, and a public key is enough to check it");
  const keys = await stage.approver.get<KeySet>("keys");
  const fetchOne = (hash?: string) => stage.approver.get<Certificate>(`certificates/${hash}`);
  const verify = (certificate: unknown) => verifyEvidence("any", certificate, { keys });

  const hashes = new Set(stage.answers.flatMap(({ certificates }) => certificates));
  const verdicts = await Promise.all([...hashes].map(async (hash) => verify(await fetchOne(hash))));
  const valid = verdicts.filter((verdict) => verdict.valid).length;
  report.check(
    "The certificates that the agent was given",
    `${valid} of ${hashes.size} valid`,
    `${hashes.size} of ${hashes.size} valid`,
  );

  const block = await fetchOne(blocked.certificates[0]);
  const edited = { ...block, content: { ...block.content, action: "ALLOW" } };
  report.check("Eve's BLOCK, edited into an ALLOW", (await verify(edited)).reason ?? "valid", "content_hash_mismatch");
  const rehashed = { ...edited, content_hash: digestOf(edited.content as JsonObject, sha256) };
  report.check(
    "The same forgery, with its hash put right",
    (await verify(rehashed)).reason ?? "valid",
    "bad_signature",
  );
}

/** As `onceover approvals approve` does it: the vote is for the digest of the text that is shown. */
async function approve(stage: Stage, { approval_id }: Answer): Promise<string> {
  const call = await stage.approver.get<ApprovalView>(`approvals/${approval_id}`);
  return (await vote(stage.approver, call, showCall(call))).approval.status;
}

function verdictOf({ status, reason_codes }: Answer): string {
  return [status, ...reason_codes].join(" ");
}
