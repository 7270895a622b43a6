/** What the person can do about a call now. */
import type { ComponentChildren } from "preact";
import type { Approver, Authority } from "../../../sdk/authority/authority.ts";
import { ruleAgain } from "../../../sdk/authority/review.ts";
import { mayVote } from "../../../sdk/policy/quorum.ts";
import type { ApprovalRecord } from "../../../sdk/store/read-approvals.ts";
import type { ExecutionRecord } from "../../../sdk/store/read-executions.ts";
import { Form, NoteField } from "../view/form.tsx";
import { Icon } from "../view/icon.tsx";
import { Notice, Time } from "../view/parts.tsx";
import { Name } from "../view/text.tsx";
import { count } from "../view/words.ts";
import type { Signing } from "./passkey.tsx";
import type { Story } from "./story.ts";

interface Props {
  readonly authority: Authority;
  readonly approver: Approver;
  readonly story: Story;
  readonly signing: Signing | undefined;
}

export function Decision({ authority, approver, signing, story: { approval, execution } }: Props) {
  if (execution) return <Ran execution={execution} />;
  if (!approval) return null;
  switch (approval.status) {
    case "pending":
      return <Pending authority={authority} approver={approver} approval={approval} signing={signing} />;
    case "approved":
      return (
        <Settled title="Approved">
          <p>
            It runs once, when the agent comes back for it: <Time at={approval.expires_at} as="left" />.
          </p>
          <Form action={`calls/${approval.id}/revoke`} class="stack">
            <NoteField label="Note" hint="for the agent" />
            <button class="danger">Revoke</button>
          </Form>
        </Settled>
      );
    case "denied":
      return <Denied approval={approval} now={authority.store.clock.now()} />;
    case "revoked":
      return <Settled title="Revoked">It did not run. The agent may ask again.</Settled>;
    default:
      return <Settled title="Expired">It did not run. The agent may ask again.</Settled>;
  }
}

function Pending({ authority, approver, approval, signing }: Omit<Props, "story"> & { approval: ApprovalRecord }) {
  const verdict = ruleAgain(authority, approval)?.verdict;
  const terms = verdict && "terms" in verdict ? verdict.terms : undefined;
  const quorum = terms?.quorum ?? approval.quorum;
  const voters = signing?.voters ?? approval.votes.map((vote) => vote.approver);
  const isVoter = terms !== undefined && mayVote(terms, approver);
  const isOwn = terms?.excluded === approver.name;
  const isCounted = voters.includes(approver.name) && voters.length < quorum;
  const path = `calls/${approval.id}`;
  return (
    <>
      <div class="card-title">
        <h2>Your decision</h2>
        <Time at={approval.expires_at} as="left" />
      </div>
      {quorum > 1 && (
        <p>
          <progress max={quorum} value={voters.length} aria-label="Votes" />
          {voters.length} of {count(quorum, "vote")}
          {voters.length > 0 && <Name text={`: ${voters.join(", ")}`} />}
        </p>
      )}
      {!verdict && <Notice tone="bad">The stored request has been altered. It can only be denied.</Notice>}
      {verdict && !terms && <Notice tone="bad">Rule {verdict.rule} no longer lets this call be approved.</Notice>}
      {isOwn && <Notice tone="plain">This call is made on your behalf, so someone else must approve it.</Notice>}
      {terms && !isVoter && !isOwn && (
        <Notice tone="plain">This call is approved by {terms.approvers?.join(", ")}.</Notice>
      )}
      {isCounted && <Notice tone="good">Your vote is in.</Notice>}
      {isVoter && !isCounted && signing?.notice}
      {(isVoter || isOwn || approver.admin || !terms) && (
        <Form id="decide" action={`${path}/approve`} class="stack" fields={{ intent_digest: approval.digests.intent }}>
          <NoteField label="Note" hint="the agent gets it if you deny" />
          <div class="buttons">
            {isVoter && !isCounted && (!signing || signing.ceremony) && (
              <button id="approve" class="primary" data-focus-key="a" data-passkey={signing?.ceremony}>
                <Icon name="check" /> {signing ? "Approve with passkey" : "Approve"}
              </button>
            )}
            <button id="deny" class="danger" formaction={`${path}/deny`} data-focus-key="d">
              <Icon name="cross" /> Deny
            </button>
          </div>
          {terms && !isOwn && (
            <a id="change" class="button quiet" href={`${path}/change`} data-key="e">
              Approve with changes…
            </a>
          )}
        </Form>
      )}
      {(isCounted || !isVoter) && <Next />}
    </>
  );
}

function Denied({ approval, now }: { approval: ApprovalRecord; now: number }) {
  const until = approval.denied_until;
  const edited = approval.replaced_by && <a href={`calls/${approval.replaced_by}`}>An edited call took its place.</a>;
  if (!until || until.getTime() <= now) {
    return (
      <Settled title="Denied">
        <p>{edited} The agent may ask again.</p>
      </Settled>
    );
  }
  return (
    <Settled title="Denied">
      {edited && <p>{edited}</p>}
      <p>
        The same call from this agent is refused without asking anyone: <Time at={until} as="left" />.
      </p>
      <Form action={`calls/${approval.id}/lift`} class="stack">
        <button>Lift the denial</button>
      </Form>
    </Settled>
  );
}

const ENDINGS = {
  DISPATCHED: ["Running", "The call was sent, and has not answered yet."],
  SUCCEEDED: ["Ran once", "The tool ran and answered."],
  FAILED: ["Ran once, and failed", "The tool ran and answered with an error."],
  NOT_DISPATCHED: ["Not sent", "No byte of the call reached the server."],
  executed: ["Resolved", "The call did run."],
  not_executed: ["Resolved", "The call did not run. The agent may ask again."],
} as const;

function Ran({ execution: { id, outcome, resolution, repeatable } }: { execution: ExecutionRecord }) {
  const ending = resolution ?? outcome;
  if (ending !== "OUTCOME_UNKNOWN") return <Settled title={ENDINGS[ending][0]}>{ENDINGS[ending][1]}</Settled>;
  return (
    <>
      <h2>Did it run?</h2>
      <p>
        The call was sent and no answer came. Look for its effect, and record what you find. That cannot be changed.
        {!repeatable && " Until then the same call is blocked."}
      </p>
      <Form id="resolve" action={`calls/${id}/resolve`} class="stack">
        <NoteField label="Note" hint="how you know" />
        <div class="buttons">
          <button name="resolution" value="executed">
            It ran
          </button>
          <button name="resolution" value="not_executed">
            It did not run
          </button>
        </div>
      </Form>
    </>
  );
}

function Settled({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <>
      <h2>{title}</h2>
      {typeof children === "string" ? <p>{children}</p> : children}
      <Next />
    </>
  );
}

function Next() {
  return (
    <a id="next" class="button" href="next" data-key="n">
      Next waiting call <Icon name="arrow" />
    </a>
  );
}
