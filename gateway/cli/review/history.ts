import type { OverviewView } from "../../../sdk/authority/overview.ts";
import type { CallView } from "../../api/history.ts";
import { asSearched, labelsShown } from "../../api/search-text.ts";
import type { ListOptions } from "../options.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { print, printJson, table } from "../terminal.ts";
import { relative } from "./describe.ts";
import type { Page } from "./records.ts";

export interface HistoryOptions extends RemoteOptions, ListOptions {
  readonly label?: string;
  readonly agent?: string;
  readonly server?: string;
  readonly status?: string;
  readonly until?: string;
}

export async function history(words: readonly string[], options: HistoryOptions): Promise<void> {
  const { label, agent, server, status, until, after, limit } = options;
  const wanted = Object.entries({
    q: words.map(asSearched).join(" "),
    label,
    agent,
    server,
    status,
    until,
    after,
    limit: String(limit),
  });
  const query = new URLSearchParams(wanted.filter((pair): pair is [string, string] => Boolean(pair[1])));
  const page = await (await remoteApi(options)).get<Page<CallView>>(`history?${query.toString()}`);
  if (options.json) return printJson(page);
  if (page.items.length === 0) return print("No call matches.");
  const hasLabels = page.items.some((call) => labelsShown(call.labels).length > 0);
  const rows = page.items.map((call) => [
    call.id,
    relative(call.at),
    call.principal_id,
    `${call.server}/${call.tool}`,
    [call.status, call.resolution, ...call.reason_codes, call.allowance_id && "(by an allowance)"]
      .filter(Boolean)
      .join(" "),
    ...(hasLabels ? [labelsShown(call.labels).join(" ")] : []),
  ]);
  print(table(["ID", "WHEN", "AGENT", "TOOL", "STATUS", ...(hasLabels ? ["LABELS"] : [])], rows));
  if (page.next) print(`There are more: add --after ${page.next}`);
}

export async function overview(options: RemoteOptions & { range: string }): Promise<void> {
  const figures = await (await remoteApi(options)).get<OverviewView>(`overview?range=${options.range}`);
  if (options.json) return printJson(figures);
  const { sent, blocked, asked, granted, denied, decision_median_ms: median } = figures.total;
  const rows = [
    ["Calls sent", sent],
    ["Calls blocked", blocked],
    ...figures.reasons.map(({ code, count }) => [`  ${code}`, count]),
    ["Approvals asked for", asked],
    ["  granted", granted],
    ["  denied", denied],
    ["Median time to decision", median === null ? "-" : `${(median / 1000).toFixed(1)} s`],
    ["Waiting now", figures.pending],
    ["Unknown outcomes now", figures.unresolved],
  ];
  const cells = rows.map((row) => row.map(String));
  print(table([`LAST ${options.range}`, ""], cells));
}
