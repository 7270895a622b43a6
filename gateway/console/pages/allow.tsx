/** Giving an allowance, with the call that prompts it in view. */
import { z } from "zod";
import { InvalidArguments } from "../../../sdk/errors.ts";
import { parseInput } from "../../../sdk/policy/problems.ts";
import { allowanceFields, type AllowancePreview } from "../../api/allowances.ts";
import { drawEvidence, drawJson } from "../call/drawn.tsx";
import { noteField, page, type Page, type View, type Visit } from "../page.ts";
import { Form, NoteField } from "../view/form.tsx";
import { Icon } from "../view/icon.tsx";
import { Heading, Refusal, ToolName, Warnings } from "../view/parts.tsx";
import { Name } from "../view/text.tsx";
import { count } from "../view/words.ts";

const TITLE = "Allow calls like this";
const MORE_CALLS =
  "Nothing is allowed yet. These terms release more waiting calls than were listed: read the list again.";

/** As typed, so that a mistake is shown beside what was written. */
const typed = z.object({
  intent_digest: z.string(),
  when: z.string().optional(),
  for: z.string().optional(),
  calls: z.string().optional(),
  note: noteField,
  /** The ids of the other waiting calls that the page showed. */
  listed: z.string().optional(),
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
      const { room, approver, id, form } = visit;
      try {
        const { for: duration, when, calls } = termsOf(form);
        const approval = await room.queries.findApproval({ tenant: approver.tenant }, id);
        const { call } = await room.actions.checkOffer(approver, approval);
        // An empty field is the person's own choice only if they emptied it.
        if (when === undefined && room.actions.suggestedFor(call) === undefined) {
          throw new InvalidArguments("write a condition, or true to allow any arguments");
        }
        const others = await room.actions.previewAllowance(approver, approval, { when, calls });
        if (others.some((other) => form.listed?.includes(other.id) === false)) {
          return { ...(await editor(visit, form, MORE_CALLS)), status: 409 };
        }
        const wish = { approvalId: id, intentDigest: form.intent_digest, when, duration, calls, note: form.note };
        await room.actions.giveAllowance(approver, wish);
        return { redirect: `calls/${id}` };
      } catch (error) {
        if (!(error instanceof InvalidArguments)) throw error;
        return { ...(await editor(visit, form, error.message)), status: 400 };
      }
    },
  }),
];

function termsOf(form: Typed): z.infer<typeof terms> {
  const given = { for: form.for, when: form.when?.trim() || undefined, calls: form.calls && Number(form.calls) };
  return parseInput(terms, given);
}

async function editor({ room, approver, id, live }: Visit, form?: Typed, error?: string): Promise<View> {
  const approval = await room.queries.findApproval({ tenant: approver.tenant }, id);
  const { call, policy } = await room.actions.checkOffer(approver, approval);
  const state = live ? undefined : await room.queries.viewState(approval);
  const suggested = room.actions.suggestedFor(call);
  let others: AllowancePreview["would_release"] = [];
  try {
    const proposed = form ? termsOf(form) : { when: suggested };
    if ((proposed.when ?? suggested) !== undefined)
      others = await room.actions.previewAllowance(approver, approval, proposed);
  } catch (problem) {
    // What is wrong with the terms is on the page already.
    if (!(problem instanceof InvalidArguments)) throw problem;
  }
  const released = live ? [] : await Promise.all(others.map((other) => drawJson(other.arguments_json)));
  const view = (
    <>
      <Heading title={TITLE}>
        <ToolName server={approval.server} tool={approval.tool} />, asked by <Name text={approval.principal_id} />
        {call.actsFor && <Name text={` on behalf of ${call.actsFor.person}`} />}
      </Heading>
      <div class="call">
        <div class="evidence stack">
          <Warnings texts={room.queries.shownRequest(approval)?.concerns} />
          {!live &&
            (await drawEvidence({
              tool: approval.tool,
              json: call.argumentsJson,
              undeclared: call.names.undeclared,
              state,
            }))}
          {others.length > 0 && (
            <section class="card stack" id="released">
              <h2>It also releases {count(others.length, "waiting call")}</h2>
              {others.map((other, index) => (
                <div class="stack">
                  <a href={`calls/${other.id}`}>Call {other.id.slice(-8)}</a>
                  {released[index]}
                </div>
              ))}
            </section>
          )}
        </div>
        <div class="side">
          <Form
            id="decision"
            action={`calls/${id}/allow`}
            class="card stack"
            fields={{ intent_digest: approval.digests.intent, listed: others.map((other) => other.id).join() }}
          >
            <h2>Your decision</h2>
            <p>
              This call runs, and so do this agent's others to this tool under rule <strong>{policy.rule}</strong>.
              Nobody sees them first.
            </p>
            <Refusal message={error} />
            <label class="field">
              <span>
                Only when{" "}
                <span class="dim">
                  (CEL; {suggested === undefined ? "true allows" : "if empty, with"} any arguments)
                </span>
              </span>
              <textarea
                name="when"
                class="code short"
                rows={3}
                spellcheck={false}
                autocapitalize="off"
                value={form ? form.when : suggested}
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
