import { intentDigest } from "../binding/digests.ts";
import { isJsonArray, isJsonObject, type Json, type JsonObject } from "../binding/json.ts";
import { writeJson } from "../binding/raw-json.ts";
import { readJson } from "../binding/read-json.ts";
import { snapshot } from "../binding/snapshot.ts";
import { InvalidArguments, messageOf } from "../errors.ts";
import { inputsDigest } from "../evidence/call.ts";
import { CERTIFICATE_META_KEY, type ContentOf, type KeySet } from "../evidence/certificate.ts";
import { portable } from "../evidence/primitives.ts";
import { quoted, type InvalidReason } from "../evidence/rejection.ts";
import { verifyCertificate } from "../evidence/verify-certificate.ts";
import type { UsedCertificates } from "./used-certificates.ts";

export interface GuardOptions {
  /** The gateway's JWKS. A function is asked on every call, which lets it follow rotations and revocations. */
  readonly keys: KeySet | (() => KeySet | Promise<KeySet>);
  /** This server's `identity` in the gateway's config. */
  readonly server: string;
  readonly expectedTenant?: string;
  /** Refuses calls that a rule allowed with no person's approval. */
  readonly requireApproval?: boolean;
  /** How long after `not_after` a call is still taken, for a clock that runs ahead. Default 0. */
  readonly clockToleranceMs?: number;
  /** Default: this process's memory. */
  readonly used?: UsedCertificates;
}

export type RefusalReason =
  | InvalidReason
  | "certificate_missing"
  | "not_allowed"
  | "not_approved"
  | "certificate_reused"
  | "guard_unavailable";

export type Admission =
  | { readonly allowed: true; readonly content: Allow }
  | { readonly allowed: false; readonly reason: RefusalReason; readonly detail: string };

type Allow = ContentOf<"mcp_execution">;

/** Room for a message's own levels above arguments that the gateway's `limits.nesting` let through. */
const NESTING = 1000;
/** A claim outlives its certificate, so that a slow check or a shared store's clock cannot open a gap. */
const KEEP_LONGER_MS = 5 * 60_000;

class Refusal extends Error {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, detail: string) {
    super(detail);
    this.reason = reason;
  }
}

/** Only a call that passes every other check uses up its certificate. */
export async function checkCall(request: unknown, options: GuardOptions, used: UsedCertificates): Promise<Admission> {
  try {
    const params = readParams(request);
    const { content, contentHash } = await verifyAttached(params, options);
    checkAllows(content, options);
    checkSameCall(content, params, options.server, typeof request !== "string");
    const deadline = checkFresh(content, options.clockToleranceMs ?? 0);
    if ((await used.claim(contentHash, new Date(deadline + KEEP_LONGER_MS))) !== true) {
      throw new Refusal("certificate_reused", "its certificate was already used");
    }
    return { allowed: true, content };
  } catch (thrown) {
    if (thrown instanceof Refusal) return { allowed: false, reason: thrown.reason, detail: thrown.message };
    const reason = thrown instanceof InvalidArguments ? "malformed" : "guard_unavailable";
    return { allowed: false, reason, detail: messageOf(thrown) };
  }
}

function readParams(request: unknown): JsonObject {
  const text = typeof request === "string" ? request : writeJson(snapshot(request, "request", NESTING));
  const message = readJson(text, NESTING);
  if (isJsonObject(message) && isJsonObject(message.params)) return message.params;
  throw new Refusal("malformed", "it is not a tools/call request with params");
}

async function verifyAttached({ _meta: meta }: JsonObject, { keys, expectedTenant }: GuardOptions) {
  const certificate = isJsonObject(meta) ? meta[CERTIFICATE_META_KEY] : undefined;
  if (certificate === undefined) {
    throw new Refusal("certificate_missing", "it has no certificate: call through the gateway");
  }
  const options = { keys: typeof keys === "function" ? await keys() : keys, expectedTenant, now: new Date() };
  const verdict = await verifyCertificate("mcp_execution", certificate, options, portable);
  if (!verdict.valid) throw new Refusal(verdict.reason, verdict.detail);
  return verdict;
}

function checkAllows({ action, mcp }: Allow, { requireApproval }: GuardOptions): void {
  if (action !== "ALLOW") throw new Refusal("not_allowed", "its certificate says that the gateway blocked it");
  if (requireApproval && mcp.approval_id === null) throw new Refusal("not_approved", "no person approved it");
}

function checkSameCall({ mcp, round }: Allow, params: JsonObject, server: string, wasParsed: boolean): void {
  const { name, arguments: args = {} } = params;
  const mismatch = (what: string) => new Refusal("call_mismatch", `its certificate is for ${what}`);
  if (mcp.server !== server) throw mismatch(`server ${quoted(mcp.server)}`);
  if (mcp.tool !== name) throw mismatch(`tool ${quoted(mcp.tool)}`);
  if (mcp.executed_digests?.intent !== intentDigest(mcp.tool, args, portable.sha256)) {
    const doubt = ", or a number in them was rounded when this server parsed it: send such numbers as strings";
    throw mismatch(`other arguments${wasParsed && mayBeRounded(args) ? doubt : ""}`);
  }
  const inputs = inputsDigest(params, portable.sha256);
  if (inputs !== (round?.inputs_digest ?? inputsDigest({}, portable.sha256))) throw mismatch("other inputs");
}

function mayBeRounded(value: Json): boolean {
  if (isJsonArray(value)) return value.some(mayBeRounded);
  if (isJsonObject(value)) return Object.values(value).some(mayBeRounded);
  return typeof value === "number" && (Math.abs(value) > Number.MAX_SAFE_INTEGER || String(value).length > 15);
}

function checkFresh({ not_after }: Allow, toleranceMs: number): number {
  const deadline = Date.parse(not_after ?? "") + toleranceMs;
  if (Date.now() <= deadline) return deadline;
  throw new Refusal(
    "stale",
    not_after ? `its certificate ran out at ${not_after}` : "its certificate has no not_after",
  );
}
