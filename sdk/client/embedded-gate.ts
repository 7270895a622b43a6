import { ask } from "../authority/ask.ts";
import type { Approver, Authority } from "../authority/authority.ts";
import { checkName, type Call } from "../authority/call.ts";
import type { Stopped } from "../authority/decision.ts";
import { bindExternal, governExternal, viewDecision, type DecisionView } from "../authority/external.ts";
import { openAuthority } from "../authority/open.ts";
import { reportOutcome } from "../authority/report.ts";
import { findExecution, resolve } from "../authority/resolve.ts";
import { awaitApproval, findApproval } from "../authority/review.ts";
import { viewApproval, type ApprovalView } from "../authority/views.ts";
import { approve } from "../authority/vote.ts";
import { Conflict, Forbidden, NotFound } from "../errors.ts";
import type { Certificate, KeySet, Outcome } from "../evidence/certificate.ts";
import { readCertificate } from "../store/certificates.ts";
import type { CallText } from "./call-text.ts";
import { readOptions, type FindServer } from "./embedded-options.ts";
import type { Gate } from "./gate.ts";
import type { ApproveOptions, EmbeddedOptions, OutcomeResolution, RecordedOutcome } from "./types.ts";

/** An authority in the host program's own process. The host is trusted to say who calls and who approves. */
export class EmbeddedGate implements Gate {
  readonly #authority: Authority;
  readonly #findServer: FindServer;

  private constructor(authority: Authority, findServer: FindServer) {
    this.#authority = authority;
    this.#findServer = findServer;
  }

  static async open(options: EmbeddedOptions): Promise<EmbeddedGate> {
    const { authority, findServer } = readOptions(options);
    return new EmbeddedGate(await openAuthority(authority), findServer);
  }

  async ask(text: CallText, { approver, note }: ApproveOptions): Promise<ApprovalView | DecisionView> {
    const authority = this.#authority;
    const call = await this.#bind(text);
    if ("kind" in call) return viewDecision(call);
    const host = this.#approver(call.caller.tenantId, approver);
    const asked = await ask(authority, call);
    if (asked.kind !== "asked") return viewDecision(asked);
    const { approvalId } = asked;
    try {
      await approve(authority, host, { approvalId, intentDigest: call.columns.digests.intent, note });
    } catch (error) {
      // A vote that does not count, or is not needed, leaves the request as it is, and its status says so.
      if (!(error instanceof Conflict || error instanceof Forbidden)) throw error;
    }
    return viewApproval(authority, await findApproval(authority, { tenant: host.tenant }, approvalId));
  }

  async awaitApproval({ id, tenant_id: tenant }: ApprovalView, wait: number): Promise<ApprovalView> {
    return viewApproval(this.#authority, await awaitApproval(this.#authority, { tenant }, id, wait));
  }

  async grantOf({ tenant_id: tenant }: ApprovalView, hash: string): Promise<Certificate<"mcp_approval">> {
    const text = await readCertificate(this.#authority.store.database, { tenant }, hash);
    if (text === undefined) throw new NotFound("certificate_not_found", "the grant's certificate is missing");
    return JSON.parse(text) as Certificate<"mcp_approval">;
  }

  async govern(text: CallText): Promise<DecisionView> {
    return governExternal(this.#authority, await this.#bind(text), text.approvalId, text.idempotencyKey);
  }

  record(executionId: string, outcome: Outcome, json?: string): Promise<RecordedOutcome["certificate"]> {
    const answer = json === undefined ? undefined : ({ kind: "result", json } as const);
    return reportOutcome(this.#authority, undefined, executionId, { outcome, answer });
  }

  async resolve(id: string, { resolution, note, approver }: OutcomeResolution): Promise<Certificate<"mcp_resolution">> {
    const { tenant_id } = await findExecution(this.#authority, undefined, id);
    return resolve(this.#authority, this.#approver(tenant_id, approver), id, resolution, note);
  }

  async keys(): Promise<KeySet> {
    return this.#authority.keyring.keySet();
  }

  close(): Promise<void> {
    return this.#authority.close();
  }

  #bind(text: CallText): Promise<Call | Stopped> {
    const { tenantId = "default", sessionId, attributesJson } = text;
    const principalId = checkName(text.principalId, "context.principalId");
    const caller = { tenantId, principalId, sessionId, attributesJson };
    return bindExternal(this.#authority, this.#findServer(tenantId, text.server), { ...text, caller });
  }

  #approver(tenant: string, name = "host"): Approver {
    const groups = this.#authority.rulebook.findPerson(tenant, checkName(name, "approver"))?.groups ?? [];
    return { name, groups, tenant, admin: false, method: "host" };
  }
}
