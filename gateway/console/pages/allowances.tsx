import { z } from "zod";
import { revokeAllowance } from "../../../sdk/authority/allowance/revoke.ts";
import { viewAllowance, type AllowanceView } from "../../../sdk/authority/allowance/view.ts";
import { listAllowances } from "../../../sdk/store/read-allowances.ts";
import { pageQuery } from "../../api/route.ts";
import { AllowanceFacts } from "../call/allowance.tsx";
import { linkTo, page, type Page } from "../page.ts";
import { Empty, Heading, ToolName } from "../view/parts.tsx";

export const allowancePages: readonly Page[] = [
  page({
    method: "GET",
    path: "/allowances",
    who: "approver",
    tab: { label: "Allowances", key: "l" },
    query: z.object({ all: z.literal("true").optional(), after: pageQuery.after }),
    async handle({ relay: { authority }, approver: { tenant }, query: { all, after } }) {
      const { rows, more } = await listAllowances(authority.store.database, tenant, Boolean(all), { after, limit: 50 });
      const view = (
        <>
          <Heading title="Allowances">
            What agents may do for now without being asked. Give one from the page of a waiting call.
          </Heading>
          <div id="results" data-live>
            {rows.length > 0 ? (
              <div class="plots">
                {rows.map((row) => (
                  <Card allowance={viewAllowance(authority, row)} />
                ))}
              </div>
            ) : (
              <Empty icon="check" title={all ? "There are no allowances" : "No allowance is in force"} />
            )}
            <p class="pager">
              <a href={linkTo("allowances", { all: all ? undefined : "true" })}>
                {all ? "Show only those in force" : "Show those that have ended too"}
              </a>
              {more && <a href={linkTo("allowances", { all, after: rows.at(-1)?.id })}>Older</a>}
            </p>
          </div>
        </>
      );
      return { title: "Allowances", view };
    },
  }),
  page({
    method: "POST",
    path: "/allowances/:id/revoke",
    who: "approver",
    form: z.object({}),
    async handle({ relay, approver, id }) {
      await revokeAllowance(relay.authority, approver, id);
      return { redirect: "allowances?all=true" };
    },
  }),
];

function Card({ allowance }: { allowance: AllowanceView }) {
  return (
    <section id={`allowance-${allowance.id}`} class="card stack">
      <AllowanceFacts allowance={allowance} title={<ToolName server={allowance.server} tool={allowance.tool} />} />
    </section>
  );
}
