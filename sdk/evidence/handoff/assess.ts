/** What a set of certificates shows, and what it leaves open, worked out with the reader's own keys. */
import type { ContentOf, KeySet } from "../certificate.ts";
import type { InclusionProof } from "../inclusion.ts";
import type { Primitives } from "../primitives.ts";
import { quoted, reject } from "../rejection.ts";
import { verifyCertificate, type ValidCertificate } from "../verify-certificate.ts";
import type { Gap, GapKind, HandedCall } from "./format.ts";

export interface AssessOptions {
  readonly keys: KeySet;
  /** Evidence of an execution that is older than this has the gap `stale`. Default: it never is. */
  readonly maxAgeMs?: number;
  readonly now?: Date;
  /** Fetches what a `{ref}` names: a certificate, alone or with its proof. Its answer is verified like the rest. */
  readonly resolve?: (contentHash: string) => unknown;
}

export interface Assessment {
  readonly calls: HandedCall[];
  readonly gaps: Gap[];
}

/** Throws a Rejection if any item is not valid, or if they contradict each other. */
export async function assess(
  evidence: readonly unknown[],
  tenant: string,
  options: AssessOptions & { readonly now: Date },
  primitives: Primitives,
): Promise<Assessment> {
  const byExecution = new Map<string, Map<string, ValidCertificate>>();
  for (const [index, item] of evidence.entries()) {
    const verified = await verifyItem(item, `evidence[${index}]`, tenant, options, primitives);
    const { content } = verified;
    const id = "mcp" in content && "execution_id" in content.mcp ? content.mcp.execution_id : null;
    if (id === null) continue;
    const known = byExecution.get(id) ?? new Map<string, ValidCertificate>();
    if (!known.get(verified.contentHash)?.log) known.set(verified.contentHash, verified);
    byExecution.set(id, known);
  }
  const assessed = [...byExecution].map(([id, certificates]) =>
    assessExecution(id, [...certificates.values()], options),
  );
  return { calls: assessed.map(({ call }) => call), gaps: assessed.flatMap(({ gaps }) => gaps) };
}

async function verifyItem(
  item: unknown,
  place: string,
  expectedTenant: string,
  { keys, now, resolve }: AssessOptions & { readonly now: Date },
  primitives: Primitives,
): Promise<ValidCertificate> {
  const ref = memberOf(item, "ref");
  if (ref !== undefined && !(typeof ref === "string" && /^sha256:[0-9a-f]{64}$/.test(ref))) {
    reject("malformed", `${place}: a ref is a content hash`);
  }
  const given = ref === undefined ? item : await resolve?.(ref);
  if (given === undefined) reject("malformed", `${place}: its ref could not be resolved`);
  const proof = memberOf(given, "checkpoint") === undefined ? undefined : (given as InclusionProof);
  const certificate = memberOf(given, "certificate") ?? given;
  const verdict = await verifyCertificate("any", certificate, { keys, now, expectedTenant, proof }, primitives);
  if (!verdict.valid) reject(verdict.reason, `${place}: ${verdict.detail}`);
  if (ref !== undefined && ref !== verdict.contentHash)
    reject("content_hash_mismatch", `${place}: its ref resolved to another certificate`);
  return verdict;
}

function memberOf(value: unknown, key: string): unknown {
  return typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
}

function assessExecution(
  execution_id: string,
  certificates: readonly ValidCertificate[],
  { maxAgeMs = Infinity, now }: AssessOptions & { readonly now: Date },
): { call: HandedCall; gaps: Gap[] } {
  const name = `execution ${quoted(execution_id)}`;
  const contents = certificates.map(({ content }) => content);
  const allows = certificates.filter(
    ({ content }) => content.kind === "mcp_execution" && content.action === "ALLOW" && !content.round,
  );
  const outcomes = contents.filter((content) => content.kind === "mcp_outcome");
  const resolutions = contents.filter((content) => content.kind === "mcp_resolution");
  const [allow] = allows;
  if (!allow) reject("malformed", `${name} comes without the decision that allowed it`);
  if (
    allows.length > 1 ||
    outcomes.length > 1 ||
    [...outcomes, ...resolutions].some(({ decision }) => decision !== allow.contentHash)
  ) {
    reject("invariant_violated", `${name} has two decisions, or two outcomes`);
  }

  const { mcp } = allow.content as ContentOf<"mcp_execution">;
  const outcome = outcomes[0]?.outcome ?? null;
  // Resolutions that disagree settle nothing.
  const said = [...new Set(resolutions.map(({ resolution }) => resolution))];
  const resolution = said.length === 1 ? (said[0] ?? null) : null;
  const open: Record<GapKind, boolean> = {
    no_outcome: outcome === null,
    outcome_unknown: outcome === "OUTCOME_UNKNOWN" && resolution === null,
    not_in_checkpoint: certificates.some(({ log }) => !log),
    stale: contents.some(({ issued_at }) => !(Math.abs(now.getTime() - Date.parse(issued_at)) <= maxAgeMs)),
  };
  const { principal_id, server, tool, approval_id, executed_digests } = mcp;
  const intent_digest = executed_digests?.intent ?? "";
  return {
    call: {
      execution_id,
      principal_id,
      server,
      tool,
      intent_digest,
      approved: approval_id !== null,
      outcome,
      resolution,
    },
    gaps: (Object.keys(open) as GapKind[]).filter((kind) => open[kind]).map((kind) => ({ execution_id, kind })),
  };
}
