/** The two ways that an unknown outcome is settled: by a person who has looked, or by an answer that comes late. */
import { Conflict, NotFound } from "../errors.ts";
import type { Certificate, Resolution } from "../evidence/certificate.ts";
import { readExecution, type ExecutionRecord } from "../store/read-executions.ts";
import { resolveExecution } from "../store/resolve-execution.ts";
import { inScope, type ExecutionRow, type Scope } from "../store/rows.ts";
import type { Approver, Authority } from "./authority.ts";
import { aboutExecution, sealAnswer, type Report } from "./ending.ts";
import { labelColumn } from "./labels.ts";
import { noteBytes } from "./review.ts";

/** To anyone outside the scope, an execution does not exist. Without a scope, the caller is the host program. */
export async function findExecution(
  authority: Authority,
  scope: Scope | undefined,
  id: string,
): Promise<ExecutionRecord> {
  const execution = await readExecution(authority.store.database, id);
  if (execution && (scope === undefined || inScope(execution, scope))) return execution;
  throw new NotFound("execution_not_found", "there is no execution with that id");
}

export function checkUnresolved({ outcome, resolution }: ExecutionRow): void {
  if (outcome !== "OUTCOME_UNKNOWN") {
    throw new Conflict("outcome_known", `this execution is ${outcome}; only OUTCOME_UNKNOWN is resolved`);
  }
  if (resolution !== null)
    throw new Conflict("already_resolved", `this execution was already resolved as ${resolution}`);
}

export async function resolve(
  authority: Authority,
  approver: Approver,
  id: string,
  resolution: Resolution,
  note: string | undefined,
): Promise<Certificate<"mcp_resolution">> {
  for (;;) {
    const execution = await findExecution(authority, { tenant: approver.tenant }, id);
    checkUnresolved(execution);
    const signed = authority.keyring.sign<"mcp_resolution">({
      ...aboutExecution(authority, execution, {}),
      kind: "mcp_resolution",
      resolution,
      reported_by: "approver",
      approver: { id: approver.name, method: approver.method },
    });
    const { content_hash, body } = signed;
    const verdict = { resolution, resolved_by: approver.name, note: noteBytes(note), late_outcome: null, result: null };
    const row = { id, version: execution.version, ...verdict, content_hash, body };
    if (await resolveExecution(authority.store.database, row)) return signed.certificate;
  }
}

/** Certifies an answer to an execution that was given up. Undefined when there is nothing to add. */
export async function certifyLateAnswer(
  authority: Authority,
  stored: ExecutionRow,
  report: Report,
): Promise<Certificate<"mcp_resolution"> | undefined> {
  const { outcome, answer } = report;
  if (outcome === "OUTCOME_UNKNOWN") return undefined;
  const resolution = outcome === "NOT_DISPATCHED" ? "not_executed" : "executed";
  for (let execution = stored; ; execution = await findExecution(authority, undefined, stored.id)) {
    if (execution.outcome !== "OUTCOME_UNKNOWN" || execution.late_outcome !== null) return undefined;
    const { id, version, run_by, resolution: earlier } = execution;
    const signed = authority.keyring.sign<"mcp_resolution">({
      ...aboutExecution(authority, execution, report),
      kind: "mcp_resolution",
      resolution,
      reported_by: run_by,
      late: { outcome, earlier },
    });
    const { content_hash, body } = signed;
    const result = sealAnswer(authority, execution, answer);
    const late = {
      resolution,
      resolved_by: `${run_by} (late answer)`,
      note: null,
      late_outcome: outcome,
      result,
      labels: labelColumn(signed.certificate.content),
    } as const;
    if (!(await resolveExecution(authority.store.database, { id, version, ...late, content_hash, body }))) continue;
    if (earlier !== null && earlier !== resolution) {
      const fields = { alert: "resolution_contradicted", executionId: id, tenant: execution.tenant_id };
      authority.log.error(fields, `a late answer shows ${resolution}, and a person had resolved it as ${earlier}`);
    }
    return signed.certificate;
  }
}
