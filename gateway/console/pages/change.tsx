/** Approving with changes. The edit is shown as it would run, and only that second page can approve it. */
import { z } from "zod";
import { misfitWarnings } from "../../../sdk/checks/input-schema.ts";
import { wrongStatus } from "../../../sdk/core/vote.ts";
import { Conflict } from "../../../sdk/errors.ts";
import { shownState } from "../../../sdk/queries/state-view.ts";
import type { ApprovalRow } from "../../../sdk/store/rows.ts";
import { problemOf } from "../../api/problem.ts";
import type { CheckedEdit } from "../../relay/stored-calls.ts";
import { withDecider } from "../call/decided.ts";
import { drawDiff, drawEvidence } from "../call/drawn.tsx";
import { noteField, page, type Page, type View } from "../page.ts";
import { Form, NoteField } from "../view/form.tsx";
import { Icon } from "../view/icon.tsx";
import { putTogether, takeApart, type Editable } from "../view/passages.ts";
import { Heading, Refusal, ToolName, Warnings } from "../view/parts.tsx";
import { Name } from "../view/text.tsx";
import { count } from "../view/words.ts";

const TITLE = "Approve with changes";

/** The other fields are `text1`, `text2` and so on. */
const edit = z
  .object({
    arguments: z.string().default(""),
    /** How many of those there are, since an empty field is not sent. */
    texts: z
      .string()
      .regex(/^\d\d?$/)
      .default("0"),
    note: noteField,
    step: z.enum(["edit", "review", "approve"]).default("review"),
    /** Of the edited call, as the review showed it. */
    intent_digest: z.string().optional(),
  })
  .catchall(z.string());

/** As it was typed. It goes through the review as it is, so that the editor can be shown again. */
interface Typed {
  readonly json: string;
  readonly texts: readonly string[];
  readonly note?: string | undefined;
}

export const changePages: readonly Page[] = [
  page({
    method: "GET",
    path: "/calls/:id/change",
    who: "approver",
    async handle({ room, approver, id, live }) {
      const original = await room.queries.findApproval({ tenant: approver.tenant }, id);
      room.queries.requireReader(approver, original);
      const request = original.status === "pending" && room.queries.shownRequest(original);
      if (!request) throw wrongStatus(original, "pending and unaltered can be changed");
      if (live) return { title: TITLE, view: null };
      const { json, passages } = takeApart(request.arguments_json);
      return editor(original, passages, { json, texts: passages.map(({ text }) => text) });
    },
  }),
  page({
    method: "POST",
    path: "/calls/:id/change",
    who: "approver",
    form: edit,
    async handle({ room, approver, id, form }) {
      const original = await room.queries.findApproval({ tenant: approver.tenant }, id);
      room.queries.requireReader(approver, original);
      const texts = Array.from({ length: Number(form.texts) }, (_, index) => form[`text${index + 1}`] ?? "");
      const typed = { json: form.arguments, texts, note: form.note };
      const again = (error?: string) =>
        editor(original, takeApart(room.queries.shownRequest(original)?.arguments_json ?? "{}").passages, typed, error);
      if (form.step === "edit") return again();
      try {
        const change = await room.storedCalls.editCall(approver, id, putTogether(typed.json, texts));
        if (form.step === "review") return await review(change, typed);
        if (form.intent_digest !== change.call.columns.digests.intent) {
          throw new Conflict("intent_digest_mismatch", "these are not the arguments that you reviewed");
        }
        return { redirect: `calls/${await room.actions.approveEdit(approver, change, form.note, true)}` };
      } catch (error) {
        const problem = problemOf(error);
        if (!problem) throw error;
        return { ...again((await withDecider(room, approver, id, problem)).message), status: problem.status };
      }
    },
  }),
];

function Title({ call }: { call: ApprovalRow }) {
  return (
    <Heading title={TITLE}>
      <ToolName server={call.server} tool={call.tool} />, asked by <Name text={call.principal_id} />
    </Heading>
  );
}

function editor(
  original: ApprovalRow,
  passages: Editable["passages"],
  { json, texts, note }: Typed,
  error?: string,
): View {
  const view = (
    <>
      <Title call={original} />
      <Form
        action={`calls/${original.id}/change`}
        class="card stack"
        fields={{ texts: String(texts.length) }}
        draft={original.id}
        harmless
      >
        <Refusal message={error} />
        <p class="notice info" data-restored hidden>
          This is your edit as you left it. Cancel discards it.
        </p>
        {texts.map((text, index) => (
          <label class="field">
            <span>
              <Name text={passages[index]?.label ?? ""} /> <span class="dim">(text {index + 1})</span>
            </span>
            <Code name={`text${index + 1}`} value={text} isFirst={index === 0} />
          </label>
        ))}
        <label class="field">
          {texts.length > 0 ? "The other arguments, as JSON" : "Arguments, as JSON"}
          <Code name="arguments" value={json} isFirst={texts.length === 0} />
        </label>
        <NoteField label="Note" hint="tell the agent what you changed, and why" value={note} />
        <div class="buttons ending">
          <a class="button" href={`calls/${original.id}`} data-discard>
            Cancel
          </a>
          <button class="primary">
            Review <Icon name="arrow" />
          </button>
        </div>
      </Form>
    </>
  );
  return { title: TITLE, view };
}

function Code({ name, value, isFirst }: { name: string; value: string; isFirst: boolean }) {
  return (
    <textarea
      name={name}
      class={isFirst ? "code" : "code rest"}
      rows={isFirst ? 14 : 6}
      spellcheck={false}
      autocapitalize="off"
      autofocus={isFirst}
      // A browser drops one line break at the start, which must not be the text's own.
      value={`\n${value}`}
    />
  );
}

async function review(
  { original, originalJson, call, verdict }: CheckedEdit,
  { json, texts, note }: Typed,
): Promise<View> {
  const fields = {
    arguments: json,
    texts: String(texts.length),
    ...Object.fromEntries(texts.map((text, index) => [`text${index + 1}`, text])),
    intent_digest: call.columns.digests.intent,
  };
  const { argumentsJson, names } = call;
  const state = call.state?.bound.length
    ? { ...shownState(call.state, argumentsJson, names.undeclared), previous_state_json: null }
    : undefined;
  const others = verdict.terms.quorum - 1;
  const view = (
    <>
      <Title call={original} />
      <div class="call">
        <div class="evidence stack">
          <Warnings texts={[...(call.warnings ?? []), ...misfitWarnings(call)]} />
          <section class="card stack comparison">
            <h2>Your changes to the request</h2>
            {await drawDiff(originalJson, argumentsJson)}
          </section>
          {await drawEvidence({
            tool: original.tool,
            json: argumentsJson,
            title: "Arguments that will run",
            undeclared: names.undeclared,
            state,
          })}
        </div>
        <div class="side">
          <Form
            id="decision"
            action={`calls/${original.id}/change`}
            class="card stack"
            fields={fields}
            draft={original.id}
          >
            <h2>Your decision</h2>
            <p>
              The agent's own call is denied, and it is told to resume this one. This one falls under rule{" "}
              <strong>{verdict.rule}</strong>
              {others > 0 && `, and needs ${count(others, "more vote")} after yours`}.
              {verdict.terms.requirePasskey && " Your vote counts once you sign it with a passkey, on the next page."}
            </p>
            <NoteField label="Note" hint="for the agent" value={note} />
            <div class="buttons decision-bar">
              <button class="primary" name="step" value="approve" data-focus-key="a">
                <Icon name="check" /> Approve the edited call
              </button>
              <button name="step" value="edit">
                Edit again
              </button>
            </div>
          </Form>
        </div>
      </div>
    </>
  );
  return { title: TITLE, view };
}
