/** What the person can do about a call now. */
import { isOnePersons } from "../../../sdk/core/grounds.ts";
import type { Approver } from "../../../sdk/core/kernel.ts";
import { isExcluded, mayVote } from "../../../sdk/policy/quorum.ts";
import { approversInWords } from "../../../sdk/policy/user.ts";
import type { Story } from "../../../sdk/queries/story.ts";
import type { Tally } from "../../../sdk/queries/tally.ts";
import type { ApprovalRecord } from "../../../sdk/store/read-approvals.ts";
import type { ReviewRoom } from "../../api/room.ts";
import { Form, NoteField } from "../view/form.tsx";
import { Icon } from "../view/icon.tsx";
import { Notice, Time } from "../view/parts.tsx";
import { Name } from "../view/text.tsx";
import { count } from "../view/words.ts";
import { whoDecided } from "./decided.ts";
import type { Signing } from "./passkey.tsx";
import { Ran } from "./ran.tsx";
import { Next, Settled, ThisCall } from "./settled.tsx";

interface Props {
  readonly room: ReviewRoom;
  readonly approver: Approver;
  readonly story: Story;
  readonly signing: Signing | undefined;
}

export function Decision(props: Props) {
  const { story, approver } = props;
  return (
    <ThisCall.Provider value={{ id: story.approval?.id, decided: whoDecided(story, approver) }}>
      <Choices {...props} />
    </ThisCall.Provider>
  );
}

function Choices(props: Props) {
  const { room, approver, story } = props;
  const { approval, tally, execution } = story;
  if (execution) return <Ran room={room} approver={approver} approval={approval} execution={execution} />;
  if (!approval || !tally) return null;
  switch (approval.status) {
    case "pending":
      return <Pending {...props} approval={approval} tally={tally} />;
    case "approved":
      return (
        <Settled title="Approved">
          {tally.counted.length < tally.quorum ? (
            <Notice tone="warn">
              It will not run on this approval, which now has {tally.counted.length} of {count(tally.quorum, "vote")}.
            </Notice>
          ) : (
            <p>
              It runs once, when the agent comes back for it: <Time at={approval.expires_at} as="left" />.
            </p>
          )}
          <Form action={`calls/${approval.id}/revoke`} class="stack">
            <NoteField label="Note" hint="for the agent" />
            <button class="danger">Revoke</button>
          </Form>
        </Settled>
      );
    case "allowed":
      return (
        <Settled title="Allowed">
          <p>
            An allowance covers this call. It runs when the agent comes back for it:{" "}
            <Time at={approval.expires_at} as="left" />.
          </p>
          <Form action={`calls/${approval.id}/deny`} class="stack">
            <NoteField label="Note" hint="for the agent" />
            <button class="danger">Deny this one</button>
          </Form>
        </Settled>
      );
    case "denied":
      return <Denied approval={approval} now={room.clock.now()} />;
    case "revoked":
      return <Settled title="Revoked">It did not run. The agent may ask again.</Settled>;
    default:
      return <Settled title="Expired">It did not run. The agent may ask again.</Settled>;
  }
}

interface PendingProps extends Props {
  readonly approval: ApprovalRecord;
  readonly tally: Tally;
}

function Pending({ room, approver, approval, tally, signing, story }: PendingProps) {
  const verdict = room.queries.shownRuling(approval)?.verdict;
  const terms = verdict && "terms" in verdict ? verdict.terms : undefined;
  const { quorum } = tally;
  const voters = tally.counted.map((vote) => vote.approver);
  const isVoter = terms !== undefined && mayVote(terms, approver);
  const isOwn = terms !== undefined && isExcluded(terms, approver.name);
  const isCounted = voters.includes(approver.name) && voters.length < quorum;
  const isMine = isVoter && !isCounted;
  // Neither its business key nor its budget is what put it to a person.
  const isRoutine = !story.request?.concerns?.length;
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
        <Notice tone="plain">This call is approved by {<Name text={approversInWords(terms)} />}.</Notice>
      )}
      {isCounted && <Notice tone="good">Your vote is in.</Notice>}
      {isVoter && !isCounted && signing?.notice}
      {(isVoter || isOwn || approver.admin || !terms) && (
        <Form id="decide" action={`${path}/approve`} class="stack" fields={{ intent_digest: approval.digests.intent }}>
          <NoteField label="Note" hint="the agent gets it if you deny" />
          <div class={isMine ? "buttons decision-bar" : "buttons"}>
            {isMine && (
              <a class="button quiet narrow-only" href={`${path}#decision`}>
                Note…
              </a>
            )}
            {isVoter && !isCounted && (!signing || signing.ceremony) && (
              <button id="approve" class="primary" data-focus-key="a" data-passkey={signing?.ceremony}>
                <Icon name="check" /> {signing ? "Approve with passkey" : "Approve"}
              </button>
            )}
            <button id="deny" class="danger" formaction={`${path}/deny`} data-focus-key="d">
              <Icon name="cross" /> Deny
            </button>
            {isMine && (
              <a id="skip" class="button quiet" href={`next?after=${approval.id}`} data-key="n">
                Skip
              </a>
            )}
          </div>
          {isVoter && isRoutine && verdict?.action === "approve" && isOnePersons(terms) && (
            <a id="allow" class="button quiet" href={`${path}/allow`} data-key="l">
              Allow calls like this…
            </a>
          )}
          {terms && !isOwn && (
            <a id="change" class="button quiet" href={`${path}/change`} data-key="e">
              Approve with changes…
            </a>
          )}
        </Form>
      )}
      {!isMine && <Next />}
    </>
  );
}

function Denied({ approval, now }: { approval: ApprovalRecord; now: number }) {
  const until = approval.denied_until;
  const edited = approval.replaced_by && <a href={`calls/${approval.replaced_by}`}>An edited call took its place.</a>;
  if (!until || until.getTime() <= now) {
    return (
      <Settled title={edited ? "Changed" : "Denied"}>
        <p>{edited} The agent may ask again.</p>
      </Settled>
    );
  }
  return (
    <Settled title={edited ? "Changed" : "Denied"}>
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
