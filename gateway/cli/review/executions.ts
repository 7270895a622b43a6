import type { ExecutionView } from "../../../sdk/authority/views.ts";
import type { ListOptions, NoteOptions } from "../options.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { print, printJson, table } from "../terminal.ts";
import { describeExecution, nameOf, relative, titleOf } from "./describe.ts";
import { findRecord, listRecords, shortId } from "./records.ts";

export interface ExecutionListOptions extends RemoteOptions, ListOptions {
  readonly outcome?: string;
  readonly unresolved?: boolean;
}

export async function listExecutions(options: ExecutionListOptions): Promise<void> {
  const { outcome, unresolved, after } = options;
  const filter = { outcome, after, unresolved: unresolved ? "true" : undefined };
  const page = await listRecords<ExecutionView>(await remoteApi(options), "execution", filter, options.limit);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return print(outcome || unresolved ? "No execution matches." : "Nothing has run yet.");
  const rows = page.items.map((execution) => [
    shortId(execution.id, page.items),
    outcomeOf(execution),
    execution.principal_id,
    titleOf(execution),
    execution.approval_id === null ? (execution.allowance_id ? "(allowance)" : "-") : shortId(execution.approval_id),
    relative(execution.dispatched_at),
  ]);
  print(table(["ID", "OUTCOME", "AGENT", "TOOL", "APPROVAL", "SENT"], rows));
  if (page.next) print(`There are more: add --after ${page.next}`);
}

export async function showExecution(id: string, options: RemoteOptions): Promise<void> {
  const execution = await findRecord<ExecutionView>(await remoteApi(options), "execution", id);
  if (options.json) return printJson(execution);
  print(describeExecution(execution));
  if (execution.outcome !== "OUTCOME_UNKNOWN" || execution.resolution !== null) return;
  print("\nThis call may or may not have run. Look at its effect, then record what you found:");
  print(`  onceover executions resolve ${shortId(execution.id)} executed|not_executed --note TEXT`);
  if (execution.approval_id === null && execution.request_id === null) return;
  print(`If it did not run and still should:\n  onceover executions approve-again ${shortId(execution.id)}`);
}

export async function resolve(id: string, resolution: string, options: RemoteOptions & NoteOptions): Promise<void> {
  const api = await remoteApi(options);
  const execution = await findRecord<ExecutionView>(api, "execution", id, { unresolved: "true" });
  const answer = await api.post(`executions/${execution.id}/resolve`, { resolution, note: options.note });
  if (options.json) printJson(answer);
  else print(`Resolved ${nameOf(execution)} as ${resolution}.`);
}

function outcomeOf({ outcome, resolution, contradicted }: ExecutionView): string {
  if (outcome !== "OUTCOME_UNKNOWN") return outcome;
  return `${outcome} (${resolution ?? "unresolved"}${contradicted ? ", contradicted" : ""})`;
}
