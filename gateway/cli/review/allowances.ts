import type { AllowanceView } from "../../../sdk/authority/allowance/view.ts";
import type { ListOptions } from "../options.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { colour, print, printable, printJson, table } from "../terminal.ts";
import { relative } from "./describe.ts";
import { findRecord, listRecords, shortId } from "./records.ts";

export async function listAllowances(options: RemoteOptions & ListOptions & { all?: boolean }): Promise<void> {
  const filter = { all: options.all ? "true" : undefined, after: options.after };
  const page = await listRecords<AllowanceView>(await remoteApi(options), "allowance", filter, options.limit);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return print(options.all ? "There are no allowances." : "No allowance is in force.");
  const rows = page.items.map((allowance) => [
    shortId(allowance.id, page.items),
    allowance.status,
    [allowance.principal_id, allowance.on_behalf_of].filter(Boolean).join(" for "),
    `${allowance.server}/${allowance.tool}`,
    allowance.calls === null ? String(allowance.used) : `${allowance.used}/${allowance.calls}`,
    relative(allowance.revoked_at ?? allowance.expires_at),
    allowance.given_by ?? "-",
    allowance.when ?? (allowance.condition_digest === null && allowance.given_by ? "always" : "(no longer kept)"),
  ]);
  print(table(["ID", "STATUS", "AGENT", "TOOL", "CALLS", "ENDS", "BY", "WHEN"], rows));
  if (page.next) print(`There are more: add --after ${page.next}`);
}

export async function revokeAllowance(id: string, options: RemoteOptions): Promise<void> {
  const api = await remoteApi(options);
  const found = await findRecord<AllowanceView>(api, "allowance", id, { all: "true" });
  const revoked = await api.post<AllowanceView>(`allowances/${found.id}/revoke`, {});
  if (options.json) return printJson(revoked);
  const what = printable(`${revoked.server}/${revoked.tool} for ${revoked.principal_id}`);
  print(`${colour("red", "Revoked")} the allowance of ${what}. Its calls wait for a person again.`);
}
