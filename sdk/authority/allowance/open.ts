/** An allowance as it was signed. Nothing that is in its row alone is believed. */
import { digestOf } from "../../binding/canonical.ts";
import type { AllowanceTerms } from "../../evidence/certificate.ts";
import { sha256 } from "../../keys/sha256.ts";
import type { AllowanceRow } from "../../store/read-allowances.ts";
import type { Authority } from "../authority.ts";

/** What the approver wrote. Either may hold values of a call, so neither is in the certificate. */
export interface Words {
  readonly when: string | null;
  readonly note: string | null;
}

export interface Allowance {
  readonly id: string;
  readonly hash: string;
  readonly terms: AllowanceTerms;
}

/** Undefined for one that was forged, altered, copied from another row, or signed by a key since revoked. */
export function openAllowance({ keyring }: Authority, tenant: string, row: AllowanceRow): Allowance | undefined {
  const content = keyring.open(row.certificate ?? "", row.content_hash);
  if (content?.kind !== "trust_change" || content.change.type !== "allowance") return undefined;
  if (content.id !== row.id || content.tenant_id !== tenant) return undefined;
  return { id: row.id, hash: row.content_hash, terms: content.change };
}

export function conditionDigest(when: string | null): string | null {
  return when === null ? null : digestOf({ kind: "condition", when }, sha256);
}

/** A revocation seals the words anew, so that clearing its mark in the row does not bring the allowance back. */
type Seal = "allowance" | "revoked allowance";

export function sealWords({ keyring }: Authority, seal: Seal, hash: string, words: Words): Buffer {
  return keyring.vault.seal(`${seal} ${hash}`, JSON.stringify(words));
}

/** Undefined once they are purged, or if they are another's. */
export function openWords({ keyring }: Authority, seal: Seal, row: AllowanceRow): Words | undefined {
  const text = keyring.vault.open(`${seal} ${row.content_hash}`, Buffer.from(row.words ?? "", "hex"));
  return text === undefined ? undefined : (JSON.parse(text) as Words);
}
