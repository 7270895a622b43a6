/** Warnings and comparisons for a request, drawn from earlier calls. */
import type { Approver } from "../../../sdk/core/kernel.ts";
import { thingOf } from "../../../sdk/json/subject.ts";
import type { ApprovalRow } from "../../../sdk/store/rows.ts";
import type { Story } from "../../../sdk/queries/story.ts";
import type { ReviewRoom } from "../../api/room.ts";
import { Notice, Time } from "../view/parts.tsx";
import { StatusBadge } from "../view/status.tsx";
import { Name } from "../view/text.tsx";
import { drawDiff } from "./drawn.tsx";

const RECENT = 24 * 3_600_000;

/** Warns, while the request is open, that the same thing has been done within a day. */
export async function twinWarning(room: ReviewRoom, { approval }: Story) {
  if (approval?.status !== "pending" && approval?.status !== "approved") return null;
  const twin = await room.queries.readTwin(approval, room.clock.now() - RECENT);
  if (!twin) return null;
  const hasAnswered = twin.outcome === "SUCCEEDED" || twin.outcome === "FAILED" || twin.resolution === "executed";
  return (
    <Notice tone="warn">
      <strong>
        The identical call {hasAnswered ? "ran" : "was sent"} <Time at={twin.dispatched_at} as="ago" />
      </strong>
      , for <Name text={twin.principal_id} />
      {twin.outcome === "FAILED" && ", and failed"}
      {!hasAnswered && ", and how it ended is not known"}. This would run it again.{" "}
      <a href={`calls/${twin.id}`}>See that call</a>
    </Notice>
  );
}

export async function comparison(room: ReviewRoom, approver: Approver, { approval, request }: Story) {
  if (!approval || !request) return null;
  const thing = thingOf(request.arguments_json);
  const argumentsOf = (row: ApprovalRow) =>
    room.queries.mayRead(approver, row) ? room.queries.shownRequest(row)?.arguments_json : undefined;
  const similar = (await room.queries.readSimilar(approval)).find(
    (row) => row.replaced_by === approval.id || (thing !== undefined && thingOf(argumentsOf(row) ?? "{}") === thing),
  );
  const before = similar && argumentsOf(similar);
  if (!before) return null;
  const isEdit = similar.replaced_by === approval.id;
  const diff = await drawDiff(before, request.arguments_json);
  const status = similar.allowance_id && similar.status === "consumed" ? "allowed" : similar.status;
  return (
    <section class="card stack comparison">
      <div class="card-title">
        <h2>{isEdit ? <Name text={`What ${similar.closed_by} changed`} /> : "Changes since this agent last asked"}</h2>
        <span class="dim">
          <a href={`calls/${similar.id}`}>
            Asked <Time at={similar.created_at} as="ago" />
          </a>{" "}
          <StatusBadge status={isEdit ? "replaced" : status} />
        </span>
      </div>
      {isEdit ? (
        diff
      ) : (
        <details>
          <summary>Compare the two requests. This is not what the call will do</summary>
          {diff}
        </details>
      )}
    </section>
  );
}

/** Why a call that has a business key or a budget was put to a person. */
export function concernsOf({ request }: Story) {
  const earlier = request?.earlier_execution_id;
  return request?.concerns?.map((concern) => (
    <Notice tone="warn">
      <Name text={concern} /> {earlier && concern.includes(earlier) && <a href={`calls/${earlier}`}>See that call</a>}
    </Notice>
  ));
}
