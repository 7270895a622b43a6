/** A call that was sent: how it ended, or the question of whether it ran. */
import type { Approver } from "../../../sdk/core/kernel.ts";
import { mayVote } from "../../../sdk/policy/quorum.ts";
import { refusalWords } from "../../../sdk/queries/refusal-words.ts";
import type { ApprovalRecord } from "../../../sdk/store/read-approvals.ts";
import type { ExecutionRecord } from "../../../sdk/store/read-executions.ts";
import type { ReviewRoom } from "../../api/room.ts";
import { Form, NoteField } from "../view/form.tsx";
import { Icon } from "../view/icon.tsx";
import { Settled } from "./settled.tsx";
import { resolutionOf } from "./unknown.tsx";

const ENDINGS = {
  DISPATCHED: ["Running", "The call was sent, and has not answered yet."],
  SUCCEEDED: ["Ran once", "The call ran and was answered."],
  FAILED: ["Ran once, and failed", "The call ran and was answered with an error."],
  REFUSED: ["Refused by the server", "The call was sent, and was turned away before any work."],
  NOT_DISPATCHED: ["Not sent", "No byte of the call reached the server."],
  executed: ["Resolved", "The call did run."],
  not_executed: ["Resolved", "The call did not run. The agent may ask again."],
} as const;

interface Props {
  readonly room: ReviewRoom;
  readonly approver: Approver;
  readonly approval: ApprovalRecord | undefined;
  readonly execution: ExecutionRecord;
}

export function Ran({ room, approver, approval, execution }: Props) {
  const { id, outcome, repeatable, renewed_as: renewal, digests, refusal } = execution;
  const resolution = resolutionOf(execution);
  if (resolution === "not_executed" && renewal) {
    return (
      <Settled title="Resolved">
        <p>
          The call did not run. <a href={`calls/${renewal}`}>It was asked for again.</a>
        </p>
      </Settled>
    );
  }
  const ending = resolution ?? outcome;
  if (ending !== "OUTCOME_UNKNOWN") {
    const [title, what] = ENDINGS[ending];
    return <Settled title={title}>{refusal ? `${what} ${refusalWords(refusal)}` : what}</Settled>;
  }
  if (approver.auditor) return <Settled title="Outcome unknown">Nobody has found out yet whether it ran.</Settled>;
  const verdict = approval && room.queries.shownRuling(approval)?.verdict;
  const mayRenew = verdict && "terms" in verdict && mayVote(verdict.terms, approver);
  return (
    <>
      <h2>Did it run?</h2>
      <p>
        The call was sent and no answer came. Look for its effect, and record what you find. That cannot be changed.
        {!repeatable && " Until then the same call is blocked."}
      </p>
      <Form id="resolve" action={`calls/${id}/resolve`} class="stack" fields={{ intent_digest: digests.intent }}>
        <NoteField label="Note" hint="how you know" />
        <div class="buttons">
          <button name="resolution" value="executed">
            It ran
          </button>
          <button name="resolution" value="not_executed">
            It did not run
          </button>
        </div>
        {mayRenew && (
          <button id="approve-again" formaction={`calls/${id}/approve-again`}>
            <Icon name="check" /> Not run: approve it again
          </button>
        )}
      </Form>
    </>
  );
}
