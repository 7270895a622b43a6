/** What a request's past says about it. */
import type { Authority } from "../../../sdk/authority/authority.ts";
import { openRequest } from "../../../sdk/authority/stored-request.ts";
import { readSimilar, readTwin } from "../../../sdk/store/read-neighbours.ts";
import { Diff } from "../view/diff.tsx";
import { Notice, Time } from "../view/parts.tsx";
import { StatusBadge } from "../view/status.tsx";
import { Name } from "../view/text.tsx";
import type { Story } from "./story.ts";

const RECENT = 24 * 3_600_000;

/** Warns, while the request is open, that the same thing has been done within a day. */
export async function twinWarning({ store }: Authority, { approval }: Story) {
  if (approval?.status !== "pending" && approval?.status !== "approved") return null;
  const twin = await readTwin(store.database, approval, store.clock.now() - RECENT);
  if (!twin) return null;
  const hasAnswered = twin.outcome === "SUCCEEDED" || twin.outcome === "FAILED" || twin.resolution === "executed";
  return (
    <Notice tone="warn">
      <strong>
        The identical call {hasAnswered ? "ran" : "was sent"} <Time at={twin.dispatched_at} as="ago" />
      </strong>
      , for <Name text={twin.principal_id} />
      {twin.outcome === "FAILED" && ", and failed"}. This would run it again.{" "}
      <a href={`calls/${twin.id}`}>See that call</a>
    </Notice>
  );
}

export async function comparison(authority: Authority, { approval, request }: Story) {
  const similar = approval && request && (await readSimilar(authority.store.database, approval));
  const before = similar && openRequest(authority, similar)?.arguments_json;
  if (!before) return null;
  const isEdit = similar.replaced_by === approval.id;
  return (
    <section class="card stack" id="comparison">
      <div class="card-title">
        <h2>{isEdit ? <Name text={`What ${similar.closed_by} changed`} /> : "Changes since this agent last asked"}</h2>
        <span class="dim">
          <a href={`calls/${similar.id}`}>
            Asked <Time at={similar.created_at} as="ago" />
          </a>{" "}
          <StatusBadge
            status={
              isEdit ? "replaced" : similar.allowance_id && similar.status === "consumed" ? "allowed" : similar.status
            }
          />
        </span>
      </div>
      <Diff before={before} after={request.arguments_json} />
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
