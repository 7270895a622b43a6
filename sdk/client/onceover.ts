import type { DecisionView } from "../authority/external.ts";
import { AWAITING, statusReasons } from "../authority/reasons.ts";
import type { ApprovalView } from "../authority/views.ts";
import { InvalidArguments, NotDispatched } from "../errors.ts";
import { OUTCOMES, RESOLUTIONS, type KeySet } from "../evidence/certificate.ts";
import { duration } from "../policy/duration.ts";
import { ApiClient } from "./api-client.ts";
import { readCall, type CallText } from "./call-text.ts";
import { ConnectedGate } from "./connected-gate.ts";
import { runOnce, textOfResult } from "./execute.ts";
import type { Gate } from "./gate.ts";
import type * as sdk from "./types.ts";

/** Governs tool calls that your own program runs. A block is a value; exceptions are for faults, and have a `code`. */
export class Onceover {
  readonly #gate: Gate;

  private constructor(gate: Gate) {
    this.#gate = gate;
  }

  /** An authority inside this process, on the embedded store or a PostgreSQL. The host program is the approver. */
  static async embedded(options: sdk.EmbeddedOptions = {}): Promise<Onceover> {
    const { EmbeddedGate } = await import("./embedded-gate.ts");
    return new Onceover(await EmbeddedGate.open(options));
  }

  /** A client of a running gateway. It fails here if the gateway does not answer, or does not know the token. */
  static async connect({ url, token }: sdk.ConnectOptions): Promise<Onceover> {
    const api = new ApiClient(url, token);
    await api.get("whoami");
    return new Onceover(new ConnectedGate(api));
  }

  /** Embedded, it approves the call unless a rule stands in the way. Connected, it asks for approval. */
  async approveMcpCall(call: sdk.McpCall, options: sdk.ApproveOptions = {}): Promise<sdk.McpApproval> {
    const text = readCall(call);
    const ends = performance.now() + millisecondsOf(options.wait);
    let asked = await this.#gate.ask(text, options);
    if ("action" in asked) {
      const { reasonCodes, message, approvalId, certificate } = decisionOf(asked, text);
      const digests = certificate.content.mcp.executed_digests;
      return { approved: false, approvalId, status: "denied", reasonCodes, message, digests, certificate };
    }
    while (asked.status === "pending" && performance.now() < ends) {
      asked = await this.#gate.awaitApproval(asked, Math.ceil(ends - performance.now()));
    }
    return this.#approvalOf(asked);
  }

  /** Decides whether this exact call may run now, and spends its approval if so. Report how it ends with `recordOutcome`. */
  governMcpCall(call: sdk.McpCall): Promise<sdk.McpDecision>;
  /** Decides, runs `execute` at most once with a frozen copy of the approved arguments, and records the outcome. */
  governMcpCall<Args extends object, Result>(
    call: sdk.McpCall<Args>,
    execute: (args: Readonly<Args>) => Result | Promise<Result>,
  ): Promise<sdk.ExecutedDecision<Result> | sdk.BlockedDecision>;
  async governMcpCall(
    call: sdk.McpCall,
    execute?: (args: object) => unknown,
  ): Promise<sdk.McpDecision | sdk.ExecutedDecision<unknown>> {
    const text = readCall(call);
    if (execute !== undefined && typeof execute !== "function")
      throw new InvalidArguments("execute must be a function");
    const asked = performance.now();
    const decision = decisionOf(await this.#gate.govern(text), text);
    if (!decision.allowed || !execute) return decision;

    // Measured as time gone by, so that it holds whatever this host's clock says.
    const { issued_at, not_after = issued_at } = decision.certificate.content;
    const stale = performance.now() - asked > Date.parse(not_after) - Date.parse(issued_at);
    const ran = await runOnce(() => {
      if (stale) throw new NotDispatched("the permission went stale before the call could be made");
      return execute(text.frozen as object);
    });
    try {
      const { certificate } = await this.recordOutcome(decision.executionId, ran);
      return { ...decision, ...ran, outcomeCertificate: certificate };
    } catch (error) {
      return { ...decision, error, ...ran, outcome: "OUTCOME_UNKNOWN", outcomeCertificate: null };
    }
  }

  /** Says how an allowed call ended. An execution has one outcome. */
  async recordOutcome(executionId: string, { outcome, result }: sdk.OutcomeReport): Promise<sdk.RecordedOutcome> {
    checkOneOf(outcome, OUTCOMES, "outcome");
    return { executionId, outcome, certificate: await this.#gate.record(executionId, outcome, textOfResult(result)) };
  }

  /** Settles an OUTCOME_UNKNOWN, once a person has found out whether the call ran. */
  async resolveOutcome(executionId: string, given: sdk.OutcomeResolution): Promise<sdk.ResolvedOutcome> {
    checkOneOf(given.resolution, RESOLUTIONS, "resolution");
    return { executionId, resolution: given.resolution, certificate: await this.#gate.resolve(executionId, given) };
  }

  /** The public keys that sign this gate's certificates, as a JWKS. */
  keys(): Promise<KeySet> {
    return this.#gate.keys();
  }

  close(): Promise<void> {
    return this.#gate.close();
  }

  async #approvalOf(approval: ApprovalView): Promise<sdk.McpApproval> {
    const { id, status, digests, grant, note } = approval;
    const approved = status === "approved" || status === "allowed";
    const reasons = status === "pending" ? [AWAITING] : statusReasons(status, note);
    return {
      approved,
      approvalId: id,
      status,
      reasonCodes: reasons.map(({ code }) => code),
      message: reasons.map(({ message }) => message).join(" "),
      digests,
      certificate: approved && grant !== null ? await this.#gate.grantOf(approval, grant) : null,
    };
  }
}

function decisionOf(view: DecisionView, { flaw }: CallText): sdk.McpDecision {
  const { reason_codes: reasonCodes, approval_id: approvalId, execution_id: executionId, certificate } = view;
  const message = flaw !== undefined && reasonCodes.includes("invalid_arguments") ? flaw : view.message;
  const common = { reasonCodes, message, approvalId, certificate };
  return view.allowed && executionId !== null
    ? { allowed: true, action: "ALLOW", executionId, ...common }
    : { allowed: false, action: "BLOCK", executionId: null, retryAfterMs: view.retry_after_ms, ...common };
}

function millisecondsOf(wait: sdk.ApproveOptions["wait"] = 0): number {
  if (typeof wait === "boolean") return wait ? Infinity : 0;
  const milliseconds = typeof wait === "number" ? wait : duration.safeParse(wait).data;
  if (milliseconds !== undefined && milliseconds >= 0) return milliseconds;
  throw new InvalidArguments('wait must be true, a number of milliseconds, or a duration such as "5m"');
}

function checkOneOf(value: string, allowed: readonly string[], what: string): void {
  if (!allowed.includes(value)) throw new InvalidArguments(`${what} must be one of ${allowed.join(", ")}`);
}
