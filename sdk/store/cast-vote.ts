import { bytes } from "./group-commit.ts";
import { APPROVALS_CHANNEL } from "./notifications.ts";
import { INSERT_CERTIFICATE, unindexed } from "./rows.ts";

/** A vote, the grant that it completes, or a grant alone where the votes already cast meet a lowered quorum. */
export interface VoteCast {
  readonly id: string;
  readonly version: number;
  readonly rule: string;
  readonly quorum: number;
  readonly approver: string;
  readonly note: Uint8Array | null;
  readonly vote_hash: string | null;
  readonly vote_body: Uint8Array | null;
  readonly grant_hash: string | null;
  readonly grant_body: Uint8Array | null;
  readonly grant_expires_at: string | null;
}

/** Guarded by the version that the votes were counted at, so two last votes cannot both grant, or both fail to. */
export const castVote = {
  name: "cast_vote",
  text: `
    with offered as (
      select * from json_to_recordset($1::json) as v(
        id uuid, version integer, rule text, quorum integer, approver text, note int[], vote_hash text, vote_body int[],
        grant_hash text, grant_body int[], grant_expires_at timestamptz)
    ),
    counted as (
      update onceover.approvals a set
        status = case when v.grant_hash is null then 'pending' else 'approved' end,
        grant_hash = v.grant_hash,
        decided_at = case when v.grant_hash is not null then clock_timestamp() end,
        expires_at = coalesce(v.grant_expires_at, a.expires_at),
        rule = v.rule,
        quorum = v.quorum,
        version = a.version + 1
      from offered v
      where a.id = any (array(select id from offered)) and a.id = v.id
        and ${unindexed("a.version = v.version and a.status = 'pending' and a.expires_at > clock_timestamp()")}
      returning a.tenant_id, a.principal_id, v.*
    ),
    voted as (
      insert into onceover.votes (approval_id, approver, note, certificate_hash)
      select id, approver, ${bytes("note")}, vote_hash from counted where vote_hash is not null
      on conflict (approval_id, approver) do update
        set note = excluded.note, certificate_hash = excluded.certificate_hash, created_at = excluded.created_at
    ),
    certified as (
      ${INSERT_CERTIFICATE}
      select c.hash, tenant_id, principal_id, 'mcp_approval', id, null, ${bytes("c.body")}
      from counted, lateral (values (1, vote_hash, vote_body), (2, grant_hash, grant_body)) as c(place, hash, body)
      where c.hash is not null
      order by c.place
    )
    select id, pg_notify('${APPROVALS_CHANNEL}', id::text) from counted`,
};
