import type { Digests } from "../binding/digests.ts";
import { messageOf } from "../errors.ts";
import type { ApprovalRow } from "../store/rows.ts";
import type { Authority } from "./authority.ts";
import type { Call } from "./call.ts";
import { header, subject } from "./certify.ts";
import type { Reason, Stopped } from "./decision.ts";
import { labelsOf, type Labelled } from "./labels.ts";
import { rule, type Ruling } from "./ruling.ts";
import { sealTried } from "./tried-arguments.ts";

/** As much as is known of a call that could not be bound. `server` is its identity, or else the name given. */
export interface Attempt {
  readonly tenantId: string;
  readonly principalId: string;
  readonly server: string;
  /** Its configured name, by which history is searched. */
  readonly serverName?: string | undefined;
  readonly tool: string;
}

export interface Circumstances {
  readonly policy?: Ruling["policy"] | undefined;
  readonly approval?: Pick<ApprovalRow, "id" | "digests" | "status"> | undefined;
  /** The earlier execution that stands in the way. */
  readonly obstacle?: string | undefined;
  /** The call can still be approved. */
  readonly pending?: boolean;
  /** Sign only: the database is away, or this wait has been certified before. */
  readonly unrecorded?: boolean | undefined;
}

/** Certifies that a bound call was not sent. */
export function block(
  authority: Authority,
  { columns, argumentsJson, args, tool, actsFor }: Call,
  reasons: readonly Reason[],
  circumstances: Circumstances,
): Promise<Stopped> {
  const differs = reasons.some(({ code }) => code === "intent_digest_mismatch");
  const records = authority.rulebook.policy.recording.has(circumstances.policy?.rule ?? "");
  const labelled = records ? labelsOf(rule(authority, columns, args, tool.annotations, actsFor).verdict) : undefined;
  const listed = { server: columns.server, tried: differs ? argumentsJson : undefined, labelled };
  return certify(authority, columns.tenant_id, subject(columns), listed, columns.digests, reasons, circumstances);
}

/** Certifies that a call which could not be bound was not sent. */
export function refuse(
  authority: Authority,
  attempt: Attempt,
  reasons: readonly Reason[],
  circumstances: Circumstances = {},
): Promise<Stopped> {
  // These names are unchecked, and must not let a caller write a certificate of any size.
  const [server = "", tool = ""] = [attempt.server, attempt.tool].map((name) => name.slice(0, 256).toWellFormed());
  const about = { server, tool, principal_id: attempt.principalId };
  return certify(
    authority,
    attempt.tenantId,
    about,
    { server: attempt.serverName ?? server },
    null,
    reasons,
    circumstances,
  );
}

async function certify(
  authority: Authority,
  tenant: string,
  about: ReturnType<typeof subject>,
  listed: { readonly server: string; readonly tried?: string | undefined; readonly labelled?: Labelled | undefined },
  digests: Digests | null,
  reasons: readonly Reason[],
  { policy, approval, obstacle, pending, unrecorded }: Circumstances,
): Promise<Stopped> {
  const approvalId = approval?.id ?? null;
  const { certificate, content_hash, body } = authority.keyring.sign<"mcp_execution">({
    kind: "mcp_execution",
    ...header(authority, tenant),
    action: "BLOCK",
    reason_codes: reasons.map(({ code }) => code),
    policy: policy ?? { digest: authority.rulebook.policy.digest, rule: null },
    ...listed.labelled,
    mcp: {
      approval_id: approvalId,
      ...about,
      execution_id: null,
      authorization_consumed: approval?.status === "consumed",
      approved_digests: approval?.digests ?? null,
      executed_digests: digests,
    },
  });
  const listing = !pending && {
    block_id: certificate.content.id,
    server: listed.server.replaceAll("\0", "␀"),
    tool: about.tool.replaceAll("\0", "␀"),
    reason_codes: certificate.content.reason_codes.join(" "),
    request: listed.tried === undefined ? null : sealTried(authority, content_hash, listed.tried),
    ...listed.labelled,
  };
  const row = {
    tenant_id: tenant,
    ...listing,
    principal_id: about.principal_id,
    kind: "mcp_execution",
    approval_id: approvalId,
  };
  const stored =
    !unrecorded &&
    authority.refusals.take(tenant, about.principal_id, authority.rulebook.refusals) &&
    (await authority.store.certificates.commit({ id: content_hash, body, ...row }).catch((error: unknown) => {
      authority.log.warn({ cause: messageOf(error) }, "a call was blocked, and its certificate could not be stored");
      return false;
    }));
  const kind = pending ? "pending" : "blocked";
  return { kind, reasons, approvalId, executionId: obstacle ?? null, certificate, stored };
}
