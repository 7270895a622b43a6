/** Giving an allowance, with the call that prompts it in view. */
import { z } from "zod";
import { checkOffer, giveAllowance } from "../../../sdk/authority/allowance/give.ts";
import { findApproval } from "../../../sdk/authority/review.ts";
import { InvalidArguments } from "../../../sdk/errors.ts";
import { describeProblem, parseAt, type Problem } from "../../../sdk/policy/problems.ts";
import { suggestCondition } from "../../../sdk/policy/suggest.ts";
import { allowanceFields } from "../../api/allowances.ts";
import { Arguments } from "../call/arguments.tsx";
import { noteField, page, type Page, type View, type Visit } from "../page.ts";
import { Form, NoteField } from "../view/form.tsx";
import { Icon } from "../view/icon.tsx";
import { Heading, Notice, ToolName } from "../view/parts.tsx";
import { Name } from "../view/text.tsx";
import { sentence } from "../view/words.ts";

const TITLE = "Allow calls like this";

/** As typed, so that a mistake is shown beside what was written. */
const typed = z.object({
  intent_digest: z.string(),
  when: z.string().optional(),
  for: z.string().optional(),
  calls: z.string().optional(),
  note: noteField,
});

type Typed = z.infer<typeof typed>;

const terms = z.object(allowanceFields);

export const allowPages: readonly Page[] = [
  page({ method: "GET", path: "/calls/:id/allow", who: "approver", handle: (visit) => editor(visit) }),
  page({
    method: "POST",
    path: "/calls/:id/allow",
    who: "approver",
    form: typed,
    async handle(visit) {
      const { relay, approver, id, form } = visit;
      try {
        const { for: duration, when, calls } = termsOf(form);
        const wish = { approvalId: id, intentDigest: form.intent_digest, when, duration, calls, note: form.note };
        await giveAllowance(relay.authority, approver, wish);
        return { redirect: `calls/${id}` };
      } catch (error) {
        if (!(error instanceof InvalidArguments)) throw error;
        return { ...(await editor(visit, form, sentence(error.message))), status: 400 };
      }
    },
  }),
];

function termsOf(form: Typed): z.infer<typeof terms> {
  const problems: Problem[] = [];
  const given = { for: form.for, when: form.when?.trim() || undefined, calls: form.calls && Number(form.calls) };
  const parsed = parseAt(terms, given, [], problems);
  if (!parsed) throw new InvalidArguments(problems.map(describeProblem).join("; "));
  return parsed;
}

async function editor({ relay: { authority }, approver, id }: Visit, form?: Typed, error?: string): Promise<View> {
  const approval = await findApproval(authority, { tenant: approver.tenant }, id);
  const { call, policy } = await checkOffer(authority, approver, approval);
  const view = (
    <>
      <Heading title={TITLE}>
        <ToolName server={approval.server} tool={approval.tool} />, asked by <Name text={approval.principal_id} />
        {call.actsFor && <Name text={` on behalf of ${call.actsFor.person}`} />}
      </Heading>
      <div class="call">
        <div class="evidence stack">
          <Arguments json={call.argumentsJson} />
        </div>
        <div class="side">
          <Form
            id="decision"
            action={`calls/${id}/allow`}
            class="card stack"
            fields={{ intent_digest: approval.digests.intent }}
          >
            <h2>Your decision</h2>
            <p>
              This call runs, and so do this agent's others to this tool under rule <strong>{policy.rule}</strong>.
              Nobody sees them first.
            </p>
            {error && (
              <Notice tone="bad">
                <Name text={error} />
              </Notice>
            )}
            <label class="field">
              <span>
                Only when <span class="dim">(CEL; if empty, with any arguments)</span>
              </span>
              <textarea
                name="when"
                class="code short"
                rows={3}
                spellcheck={false}
                autocapitalize="off"
                value={form ? form.when : suggestCondition(call.args)}
              />
            </label>
            <div class="pair">
              <label class="field">
                <span>
                  For <span class="dim">(up to 24h)</span>
                </span>
                <input name="for" value={form?.for ?? "1h"} required />
              </label>
              <label class="field">
                Most calls
                <input name="calls" type="number" min={1} max={10_000} placeholder="No limit" value={form?.calls} />
              </label>
            </div>
            <NoteField label="Note" hint="for other approvers" value={form?.note} />
            <div class="buttons">
              <button id="allow" class="primary" data-focus-key="a">
                <Icon name="check" /> Allow
              </button>
              <a class="button" href={`calls/${id}`}>
                Cancel
              </a>
            </div>
          </Form>
        </div>
      </div>
    </>
  );
  return { title: TITLE, view };
}
