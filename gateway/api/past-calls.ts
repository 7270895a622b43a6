/** Past calls as the rules saw them, for `onceover policy replay`. The rules to try never leave the caller. */
import { z } from "zod";
import type { Approver } from "../../sdk/core/kernel.ts";
import type { ContentOf } from "../../sdk/evidence/certificate.ts";
import { timeOfId } from "../../sdk/id-times.ts";
import type { KeptCall } from "../../sdk/keys/kept-call.ts";
import type { HistoryRow } from "../../sdk/queries/history.ts";
import type { ApprovalRow } from "../../sdk/store/rows.ts";
import { PinnedTool } from "../trust/admit.ts";
import type { ReviewRoom } from "./room.ts";
import { pageQuery, route, type Route } from "./route.ts";
import { searchText } from "./search-text.ts";

/** A page ends early once its requests add up to this. */
const PAGE_BYTES = 16 * 1024 * 1024;

const pastCall = z.object({
  id: z.uuid(),
  at: z.iso.datetime(),
  tenant_id: z.string(),
  principal_id: z.string(),
  server: z.string(),
  tool: z.string(),
  policy_digest: z.string().nullable().describe("Null for a request that no certificate cites yet."),
  rule: z.string(),
  decided: z.enum(["approved", "denied"]).nullable().describe("What a person made of this very call."),
  observed: z.boolean().describe("It ran under `mode: observe`."),
  policy_error: z.boolean().describe("That rule could not be evaluated."),
  arguments_json: z.string().nullable().describe("Null once it is purged, or if you may not read it."),
  attributes_json: z.string().nullable(),
  state_unread: z.boolean().describe("It was refused with no state bound, so a condition on the state was not tried."),
  state: z
    .record(z.string(), z.string())
    .describe("The JSON text of what was read for a kept request, by the lookup's key."),
  annotations_json: z.string().nullable().describe("Null if they were not kept, and the tool has changed since."),
});

const pastCalls = z.object({
  items: z.array(pastCall),
  next: z.string().nullable().describe("Pass it as `after` for the next page. A page may be short, or empty."),
  policies: z.record(z.string(), z.string()).describe("The text of each policy that the items cite, by its digest."),
});

export type PastCall = z.infer<typeof pastCall>;
export type PastCalls = z.infer<typeof pastCalls>;

export const pastCallRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/policy/calls",
    who: "approver",
    summary: "List the tool calls that met the rules, newest first, with what is kept of all that the rules saw.",
    query: z.strictObject({ agent: searchText, server: searchText, ...pageQuery }),
    answers: pastCalls,
    async handle({ room, caller, query: { agent, server, ...page } }): Promise<PastCalls> {
      const { tenant } = caller;
      const history = await room.queries.readHistory(tenant, { words: [], agent, server }, page);
      const traces = await room.queries.readTraces(history.rows);
      const keptOf = (some: readonly HistoryRow[], budget?: number) =>
        room.queries.readArguments(
          tenant,
          caller,
          some.flatMap(({ id, type, approval_id }) => (type === "block" || !approval_id ? id : [])),
          budget,
        );
      const sizes = await keptOf(history.rows, 0);
      let bytes = 0;
      const rows = history.rows.filter(({ id }, index) => {
        return (
          (bytes += (traces.get(id)?.request_bytes ?? 0) + (sizes.get(id)?.bytes ?? 0)) <= PAGE_BYTES || index === 0
        );
      });
      const ids = rows.flatMap(({ approval_id }) => approval_id ?? []);
      const approvals = await room.queries.readRequests(tenant, ids);
      const kept = await keptOf(rows);
      const view = viewer(room, caller);
      const items = rows.flatMap(
        (row) =>
          view(row, traces.get(row.id)?.certificate, approvals.get(row.approval_id ?? ""), kept.get(row.id)?.kept) ??
          [],
      );
      const cited = new Set(items.flatMap(({ policy_digest }) => policy_digest ?? []));
      const more = history.more || rows.length < history.rows.length;
      return {
        items,
        next: (more && rows.at(-1)?.id) || null,
        policies: await room.queries.readPolicyTexts([...cited]),
      };
    },
  }),
];

type View = (
  row: HistoryRow,
  certificate: Buffer | null | undefined,
  approval?: ApprovalRow,
  kept?: KeptCall,
) => PastCall | undefined;

/** It gives undefined for a lookup, and for a call that was refused before any rule was tried. */
function viewer(room: ReviewRoom, reader: Approver): View {
  const { tenant } = reader;
  const pinned = new Map<string, Map<string, string>>();
  return ({ id, type, principal_id, server, tool, reason_codes }, certificate, approval, kept) => {
    const { content } = JSON.parse(certificate?.toString() ?? "{}") as { content?: ContentOf<"mcp_execution"> };
    const digests = type === "approval" ? approval?.digests : content?.mcp.executed_digests;
    const rule = content?.policy.rule ?? (type === "approval" ? approval?.rule : undefined);
    if (!digests || rule === undefined || content?.lookup !== undefined) return undefined;
    // A blocked call may name the approval of some other call.
    const asked =
      approval && content && type !== "approval"
        ? room.queries.blindDigests(content, approval.digests)
        : approval?.digests;
    const isOwn = (["intent", "schema", "context"] as const).every((key) => asked?.[key] === digests[key]);
    const request =
      approval && isOwn && room.queries.mayRead(reader, approval) ? room.queries.shownRequest(approval) : kept;
    if (!pinned.has(server)) pinned.set(server, pinnedAnnotations(room, tenant, server));
    const runByCaller = room.settings.servers.get(server)?.type === "external";
    return {
      id,
      at: timeOfId(id).toISOString(),
      tenant_id: tenant,
      principal_id,
      server,
      tool,
      policy_digest: content?.policy.rule ? content.policy.digest : null,
      rule,
      decided:
        !approval || type === "block"
          ? null
          : approval.status === "denied"
            ? "denied"
            : type === "execution"
              ? "approved"
              : null,
      observed: content?.observed !== undefined,
      policy_error: reason_codes.split(" ").includes("policy_error"),
      arguments_json: request?.arguments_json ?? null,
      attributes_json: request?.attributes_json ?? null,
      state_unread: type === "block" && (digests.state === undefined || reason_codes.includes("state_changed")),
      // A blocked call may have met another state than its request did.
      state: Object.fromEntries(
        Object.entries((type !== "block" && request?.state?.readings) || {}).map(([key, { json }]) => [key, json]),
      ),
      annotations_json:
        request?.annotations_json ?? pinned.get(server)?.get(digests.schema) ?? (runByCaller ? "{}" : null),
    };
  };
}

/** By schema digest, so that a tool which has changed since the call is not taken for the one that was called. */
function pinnedAnnotations({ settings, trust }: ReviewRoom, tenant: string, name: string): Map<string, string> {
  const server = settings.servers.get(name);
  if (!server || server.type === "external" || !server.tenants.includes(tenant)) return new Map();
  const definitions = trust.of(server, tenant).pins.record.pin?.definitions ?? [];
  const tools = definitions.flatMap((one) => (one.kind === "tool" ? (new PinnedTool(one).bound ?? []) : []));
  return new Map(tools.map(({ digest, annotationsJson }) => [digest, annotationsJson]));
}
