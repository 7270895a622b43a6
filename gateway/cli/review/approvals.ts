import type { ApprovalView } from "../../../sdk/authority/views.ts";
import { Conflict, Forbidden, OnceoverError } from "../../../sdk/errors.ts";
import type { ListOptions, NoteOptions } from "../options.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { print, printJson, table } from "../terminal.ts";
import { confirm } from "./confirm.ts";
import { close, vote, type Closing, type Decided } from "./decide.ts";
import { nameOf, relative, showCall, titleOf } from "./describe.ts";
import { whereToApprove } from "./passkey.ts";
import { findRecord, listRecords, shortId } from "./records.ts";

export async function listApprovals(options: RemoteOptions & ListOptions & { status: string }): Promise<void> {
  const status = options.status === "all" ? undefined : options.status;
  const filter = { status, after: options.after };
  const page = await listRecords<ApprovalView>(await remoteApi(options), "approval", filter, options.limit);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return print(status ? `No approval is ${status}.` : "There are no approvals.");
  const rows = page.items.map((approval) => [
    shortId(approval.id, page.items),
    approval.status,
    approval.principal_id,
    titleOf(approval),
    `${approval.votes.length}/${approval.quorum}`,
    relative(approval.created_at),
  ]);
  print(table(["ID", "STATUS", "AGENT", "TOOL", "VOTES", "ASKED"], rows));
  if (page.next) print(`There are more: add --after ${page.next}`);
}

export async function showApproval(id: string, options: RemoteOptions): Promise<void> {
  const approval = await findRecord<ApprovalView>(await remoteApi(options), "approval", id, { status: "pending" });
  if (options.json) printJson(approval);
  else process.stdout.write(showCall(approval).text);
}

export async function approve(id: string, options: RemoteOptions & NoteOptions & { yes?: boolean }): Promise<void> {
  const api = await remoteApi(options);
  const approval = await findRecord<ApprovalView>(api, "approval", id, { status: "pending" });
  if (approval.status !== "pending") {
    throw new Conflict(`approval_${approval.status}`, `${nameOf(approval)} is ${approval.status}, not pending`);
  }
  if (approval.require_passkey) throw new Forbidden("passkey_required", await whereToApprove(api, approval));
  const shown = showCall(approval);
  if (!(await confirm(shown.text, `Approve ${nameOf(approval)}?`, options))) {
    throw new OnceoverError("not_confirmed", "not approved; the call is still waiting");
  }
  report(await vote(api, approval, shown, options.note), options);
}

const CLOSES: Record<Closing, string> = { deny: "pending", revoke: "approved", lift: "denied" };

export async function closeApproval(closing: Closing, id: string, options: RemoteOptions & NoteOptions): Promise<void> {
  const api = await remoteApi(options);
  const approval = await findRecord<ApprovalView>(api, "approval", id, { status: CLOSES[closing] });
  report(await close(api, approval, closing, options.note), options);
}

function report({ approval, line }: Decided, { json }: RemoteOptions): void {
  if (json) printJson(approval);
  else print(line);
}
