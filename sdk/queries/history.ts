/** Every call of a tenant in one list: those that were sent, requests that were not spent, and blocks. */
import * as z from "zod";
import { keyOf } from "../core/call.ts";
import { observedSchema, OUTCOMES, RESOLUTIONS } from "../evidence/certificate.ts";
import { firstIdAt } from "../id-times.ts";
import type { Database } from "../store/database.ts";
import { holdsAll } from "./inbox.ts";
import { APPROVAL_STATUS, isId, LAST_ID, storedAs, type LabelColumn, type Page } from "../store/rows.ts";

const UNSPENT = ["pending", "approved", "allowed", "denied", "revoked", "expired"] as const;
const SENT = ["DISPATCHED", ...OUTCOMES] as const;
export const HISTORY_STATUSES = [...SENT, "blocked", ...UNSPENT] as const;
export type HistoryStatus = (typeof HISTORY_STATUSES)[number];

export interface HistoryFilter {
  /** Each must occur in the agent, server, tool or reason codes. One alone may be an id or a hash, whole or short. */
  readonly words: readonly string[];
  /** Those of the words that may instead be the call's rule, someone who decided it, or whom it was made for. */
  readonly names?: readonly string[];
  /** The first id to include. */
  readonly since?: string;
  /** Each is `name=value`, or the forms in which that may be stored. The call must have them all. */
  readonly labels?: readonly (string | readonly string[])[];
  readonly agent?: string | undefined;
  readonly server?: string | undefined;
  readonly status?: HistoryStatus | undefined;
}

export const listedCall = z.object({
  id: z.uuid(),
  type: z.enum(["execution", "approval", "block"]).describe("An approval that was spent is listed as its execution."),
  at: z.iso.datetime(),
  principal_id: z.string(),
  server: z.string(),
  tool: z.string(),
  status: z.enum(HISTORY_STATUSES),
  resolution: z.enum(RESOLUTIONS).nullable(),
  rule: z.string().nullable(),
  reason_codes: z.array(z.string()),
  labels: z.record(z.string(), z.string().nullable()).describe("What its rule recorded. Null: no result has given it."),
  approval_id: z.uuid().nullable(),
  replaced_by: z.uuid().nullable(),
  allowance_id: z.uuid().nullable(),
  observed: z.nullable(observedSchema).describe("It ran under mode: observe, and the rules would have done this."),
  erased_by: z.string().nullable().describe("The admin who erased its arguments, result, state and notes."),
});

export interface HistoryRow extends Omit<z.infer<typeof listedCall>, "at" | "reason_codes" | "labels"> {
  /** With spaces between them. */
  readonly reason_codes: string;
  readonly labels: LabelColumn | null;
}

/** SQL for all who voted on a request, denied or revoked it, or edited it into being. */
function decidersOf(id: string): string {
  return `(case when ${id} is not null then array(
    select approver from onceover.votes where approval_id = ${id}
    union all select closed_by from onceover.approvals where id = ${id} or replaced_by = ${id}) end)`;
}

const GIVER = `(select convert_from(c.body, 'utf8')::json #>> '{content,change,approver,id}'
  from onceover.allowances l join onceover.certificates c on c.content_hash = l.content_hash where l.id = a.allowance_id)`;

/**
 * Each table is `a` in its query. `tool` is the searched text that follows the server's name. A row that is not `listed`
 * is part of another's story, and only its id finds it.
 */
const SOURCES = {
  execution: {
    table: "executions",
    listed: "a.lookup_of is null",
    rule: "coalesce(a.rule, (select rule from onceover.approvals where id = a.approval_id))",
    people: `${decidersOf("a.approval_id")} || a.resolved_by || ${GIVER}`,
    madeFor: "a.person_key",
    tool: "a.tool",
    rest: `a.outcome, case when a.late_outcome is null then a.resolution when a.late_outcome = 'NOT_DISPATCHED'
      then 'not_executed' else 'executed' end, '', a.approval_id, null::uuid, a.allowance_id, a.observed`,
  },
  approval: {
    table: "approvals",
    listed: "a.replaced_by is null",
    rule: "a.rule",
    people: `${decidersOf("a.id")} || ${GIVER}`,
    madeFor: "a.person_key",
    tool: "a.tool",
    rest: `${APPROVAL_STATUS}, null::text, '', a.id, a.replaced_by, a.allowance_id, null::json`,
  },
  block: {
    table: "blocks",
    listed: "a.part_of is null and a.lookup_of is null",
    rule: "a.rule",
    people: "array[]::text[]",
    madeFor: `(select person_key from onceover.certificates where content_hash = a.content_hash collate "C")`,
    tool: "a.tool || ' ' || a.reason_codes",
    rest: "'blocked', null::text, a.reason_codes, a.approval_id, null::uuid, null::uuid, null::json",
  },
};

type Source = keyof typeof SOURCES;

export async function readHistory(
  database: Database,
  tenant: string,
  { words, names = [], since = firstIdAt(0), labels = [], agent, server, status }: HistoryFilter,
  page: Page,
): Promise<{ rows: HistoryRow[]; more: boolean }> {
  const ids = await idsNamed(database, tenant, words);
  const isSearch = words.length > 0 || agent !== undefined || server !== undefined;
  const wants = (statuses: readonly string[]): boolean => status === undefined || statuses.includes(status);
  // The rarer outcomes have an index of their own, which is shorter than that of any kind.
  const isCommon = status === undefined || status === "SUCCEEDED" || status === "blocked";
  const find = ids ? named : isSearch && isCommon && labels.length + names.length === 0 ? byKind : newest;
  const texts = ids ? [] : words.filter((word) => !names.includes(word)).map(asInText);
  const forms = labels.flat();
  const labelled = labels
    .map((label) => [label].flat().map((form) => `($9::text[])[${forms.indexOf(form) + 1}]`))
    .map(
      (any) =>
        ` and exists (select from onceover.labels l where l.tenant_id = $1 and l.label in (${any.join()}) and l.id = a.id)`,
    )
    .join("");
  const unspent = `a.status <> 'consumed' and ($7::text is null or (${storedAs(status, "$7")} and ${APPROVAL_STATUS} = $7))`;
  const sent = status === "approved" ? "a.approval_id is not null" : "($7::text is null or a.outcome = $7)";
  const and = (source: Source) =>
    labelled + (ids ? "" : ` and ${SOURCES[source].listed}${names.map((_, at) => hasName(source, at + 1)).join("")}`);
  const parts = [
    ...(wants([...SENT, "approved"]) ? [find("execution", sent + and("execution"))] : []),
    ...(find === byKind && wants(SENT) ? [newest("execution", `not a.filed and ${sent}${and("execution")}`)] : []),
    ...(wants(UNSPENT) ? [(ids ? named : newest)("approval", unspent + and("approval"))] : []),
    ...(wants(["blocked"]) ? [find("block", `true${and("block")}`)] : []),
  ];
  const keys = names.map((name) => [name, `sso:${name}`].map((person) => keyOf(person)));
  const rows = await database.query<HistoryRow>(
    `with typed as (select $4::text[], $5::text, $6::text, $7::text, $8::uuid[], $9::text[], $10::uuid, $11::text[], $12::text[])
    select * from ((${parts.join(") union all (")}))
      as calls(id, type, principal_id, server, tool, status, resolution, reason_codes, approval_id, replaced_by, allowance_id, observed, labels, rule, erased_by)
    order by id desc limit $3`,
    [tenant, page.after ?? LAST_ID, page.limit + 1, texts, agent, server, status, ids, forms, since, names, keys],
  );
  return { rows: rows.slice(0, page.limit), more: rows.length > page.limit };
}

function select(source: Source): string {
  const { table, rest, rule } = SOURCES[source];
  return `select a.id, '${source}', a.principal_id, a.server, a.tool, ${rest}, a.labels, ${rule}, a.erasure ->> 'by'
    from onceover.${table} a`;
}

/** A client puts `mcp__` and its name for the gateway before a tool's, and the gateway ends one that it cut in a hash. */
function asInText(word: string): string {
  return word.includes("__") ? word.replace(/^mcp__(.+?__(?=.+__))?/, "").replace(/_[0-9a-f]{8}$/, "") : word;
}

/** The last part is the tool as an agent calls it at `/mcp`. */
function textOf(tool: string): string {
  return `a.principal_id || ' ' || a.server || '/' || ${tool} || ' ' || a.server || '__' || translate(${tool}, './:', '___')`;
}

function matches(tool: string): string {
  return `($5 is null or a.principal_id = $5) and ($6 is null or a.server = $6)
    and (cardinality($4) = 0 or ${holdsAll("$4", textOf(tool))})`;
}

function hasName(source: Source, place: number): string {
  const { tool, rule, people, madeFor } = SOURCES[source];
  const name = `lower($11[${place}])`;
  return ` and (strpos(lower(${textOf(tool)}), ${name}) > 0 or lower(${rule}) = ${name}
    or ${madeFor} = any ($12[${place}:${place}])
    or exists (select from unnest(${people}) person where lower(person) in (${name}, 'sso:' || ${name})))`;
}

function newest(source: Source, condition: string): string {
  return `${select(source)} where a.tenant_id = $1 and a.id < $2 and a.id >= $10 and ${condition} and ${matches(SOURCES[source].tool)}
    order by a.id desc limit $3`;
}

function named(source: Source, condition: string): string {
  return newest(source, `${condition} and a.id = any ($8)`);
}

/**
 * Steps through the kinds of call, keeps those that match and were last used most lately, and merges their calls. Of
 * executions it finds only those that are filed, since the others have no index by kind.
 */
function byKind(source: Source, condition: string): string {
  const { table, tool } = SOURCES[source];
  const kind = `onceover.kind_of(a.principal_id, a.server, ${tool})`;
  const from = `from onceover.${source === "execution" ? "past_executions" : table} a where a.tenant_id = $1`;
  const sample = `select ${kind} as kind, a.principal_id, a.server, ${tool} as tool ${from}`;
  // A range, not an equality, so that no other index can give this order.
  const callsOf = (limit: string) => `select a.id ${from} and ${kind} >= k.kind and ${kind} <= k.kind
    and (${kind}, a.id) < (k.kind, $2) and a.id >= $10 and ${condition} order by ${kind} desc, a.id desc limit ${limit}`;
  return `
    with recursive kinds as (
      (${sample} order by 1 limit 1)
      union all select following.* from kinds k, lateral (${sample} and ${kind} > k.kind order by 1 limit 1) following
    ),
    matching as materialized (select kind from kinds a where ${matches("a.tool")}),
    lately as (select k.kind from matching k, lateral (${callsOf("1")}) c order by c.id desc limit $3)
    ${select(source)}
    where a.id = any (array(select c.id from lately k, lateral (${callsOf("$3")}) c order by c.id desc limit $3))`;
}

/** An id starts with the time, so its short form is its end. */
async function idsEnding(database: Database, tenant: string, end: string): Promise<string[]> {
  const each = Object.values(SOURCES).map(
    ({ table }) => `select id from onceover.${table} where tenant_id = $1 and right(id::text, length($2)) = $2`,
  );
  return (await database.query<{ id: string }>(each.join(" union all "), [tenant, end])).map(({ id }) => id);
}

/** The ids that a search names outright, with the execution of an approval that was spent. */
async function idsNamed(database: Database, tenant: string, words: readonly string[]): Promise<string[] | undefined> {
  const word = words.length === 1 ? (words[0] ?? "").toLowerCase() : "";
  const isShort = /^[0-9a-f]{6,12}$/.test(word);
  if (!isShort && !isId(word) && !/^sha256:[0-9a-f]{64}$/.test(word)) return undefined;
  const ids = isShort ? await idsEnding(database, tenant, word) : isId(word) ? [word] : [];
  const hash = isShort ? `sha256:${word}` : word;
  const [certificate] = await database.query<{ body: Buffer; approval_id: string | null; execution_id: string | null }>(
    `select body, approval_id, execution_id from onceover.certificates
    where content_hash between $1 and $1 || 'g' and tenant_id = $2 limit 1`,
    [hash, tenant],
  );
  if (certificate) {
    const { content } = JSON.parse(certificate.body.toString()) as { content: { id: string } };
    ids.push(...[content.id, certificate.approval_id, certificate.execution_id].filter((id) => id !== null));
  }
  // It may be a word that happens to be hexadecimal.
  if (isShort && ids.length === 0) return undefined;
  const text =
    "select execution_id as id from onceover.execution_keys where approval_id = any ($1) or request_id = any ($1)";
  return [...ids, ...(await database.query<{ id: string }>(text, [ids])).map(({ id }) => id)];
}
