import { z } from "zod";
import type { Authority } from "../../../sdk/authority/authority.ts";
import { openRequest } from "../../../sdk/authority/stored-request.ts";
import { RawJson } from "../../../sdk/binding/raw-json.ts";
import { readInbox, type InboxRow } from "../../../sdk/store/read-inbox.ts";
import { searchText, wordsOf } from "../../api/search-text.ts";
import { linkTo, page, type Page } from "../page.ts";
import { Filters } from "../view/filters.tsx";
import { Select } from "../view/form.tsx";
import { Badge, Empty, Heading, Time, ToolName } from "../view/parts.tsx";
import { Name } from "../view/text.tsx";
import { count, size } from "../view/words.ts";

const PAGE = 50;
const ORDERS = [
  ["", "Newest first"],
  ["oldest", "Oldest first"],
  ["expiring", "Least time left"],
] as const;

export const inboxPages: readonly Page[] = [
  page({
    method: "GET",
    path: "/",
    who: "approver",
    tab: { label: "Inbox", key: "i", count: "pending" },
    query: z.object({
      q: searchText,
      agent: searchText,
      server: searchText,
      order: z.enum(["oldest", "expiring"]).optional(),
      from: z.coerce.number().int().min(0).max(1e9).default(0),
    }),
    async handle(visit) {
      const { relay, approver, query } = visit;
      const { q, agent, server, order = "newest", from } = query;
      const filter = { words: wordsOf(q), agent, server, order, offset: from, limit: PAGE } as const;
      const rows = await readInbox(relay.authority.store.database, approver.tenant, filter);
      if (rows.length === 0 && from > 0) return { redirect: linkTo("", { ...query, from: undefined }) };
      const total = rows[0]?.total ?? 0;
      const view = (
        <>
          <Heading title="Inbox">Calls that wait for a person. None of them has run.</Heading>
          <Filters visit={visit} action="./" placeholder="Filter by tool, agent or rule">
            <Select name="order" label="Order" value={query.order} options={ORDERS} />
          </Filters>
          <div id="results" data-live>
            {total > 0 ? (
              <>
                <ul class="card rows">
                  {rows.map((row) => (
                    <Row authority={relay.authority} row={row} me={approver.name} />
                  ))}
                </ul>
                <p class="pager">
                  <span class="dim">
                    {total > PAGE && `${count(from + 1)} to ${count(from + rows.length)} of `}
                    {count(total, "call")}
                  </span>
                  {from > 0 && <a href={linkTo("", { ...query, from: Math.max(0, from - PAGE) })}>Previous</a>}
                  {from + PAGE < total && <a href={linkTo("", { ...query, from: from + PAGE })}>Next</a>}
                </p>
              </>
            ) : q || agent || server ? (
              <Empty icon="info" title="No waiting call matches">
                <a href="./">Clear the filters</a>
              </Empty>
            ) : (
              <Empty icon="check" title="Nothing is waiting">
                A call that needs approval appears here as soon as an agent makes it.
              </Empty>
            )}
          </div>
        </>
      );
      return { title: "Inbox", view };
    },
  }),
  page({
    method: "GET",
    path: "/next",
    who: "approver",
    async handle({ relay, approver }) {
      const filter = { words: [], notVotedBy: approver.name, order: "oldest", offset: 0, limit: 1 } as const;
      const [next] = await readInbox(relay.authority.store.database, approver.tenant, filter);
      return { redirect: next ? `calls/${next.id}` : "" };
    },
  }),
];

/** A row only leads to the call. Nothing is decided from a list, which cannot show a call whole. */
function Row({ authority, row, me }: { authority: Authority; row: InboxRow; me: string }) {
  const json = openRequest(authority, row)?.arguments_json;
  return (
    <li>
      <a class="row" id={`call-${row.id}`} href={`calls/${row.id}`} data-row>
        <span class="what">
          <ToolName server={row.server} tool={row.tool} />
          <span class="preview">{json === undefined ? size(row.bytes) : <Preview json={json} />}</span>
        </span>
        <span class="by">
          <Name text={row.principal_id} />
          <span class="dim">{row.rule}</span>
        </span>
        <span class="state">
          {row.quorum > 1 && (
            <Badge tone="info">
              {row.voters.length} of {row.quorum} votes{row.voters.includes(me) && ", yours is in"}
            </Badge>
          )}
        </span>
        <Time at={row.expires_at} as="left" />
      </a>
    </li>
  );
}

const SHOWN = 4;
const clip = (text: string): string => (text.length > 48 ? `${text.slice(0, 47).toWellFormed()}…` : text);

function Preview({ json }: { json: string }) {
  const members = [...RawJson.trusted(json).members()];
  if (members.length === 0) return <>No arguments</>;
  return (
    <>
      {members.slice(0, SHOWN).map(([key, value]) => (
        <span>
          <span class="dim">
            <Name text={clip(key)} />
          </span>{" "}
          <Name text={clip(value.asString() ?? value.text)} />
        </span>
      ))}
      {members.length > SHOWN && <span class="dim">and {members.length - SHOWN} more</span>}
    </>
  );
}
