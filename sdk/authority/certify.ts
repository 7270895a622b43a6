import { v7 as newId } from "uuid";
import type { ContentOf } from "../evidence/certificate.ts";
import { adoptPolicy } from "../store/adopt-policy.ts";
import type { CallColumns } from "../store/rows.ts";
import type { Authority } from "./authority.ts";

type Header = Pick<ContentOf<"trust_change">, "version" | "id" | "issued_at" | "tenant_id" | "key_id">;

/** What every certificate starts with. */
export function header(authority: Authority, tenant: string, now = authority.store.clock.now()): Header {
  return { version: 1, id: newId(), issued_at: instant(now), tenant_id: tenant, key_id: authority.keyring.keyId };
}

/** How a certificate names a call. */
export function subject(call: CallColumns): { server: string; tool: string; principal_id: string } {
  return { server: call.server_identity, tool: call.tool, principal_id: call.principal_id };
}

export function instant(time: number): string {
  return new Date(time).toISOString();
}

/** Puts the policy in force on the tenant's record, so that no certificate cites a policy that cannot be looked up. */
export async function certifyPolicy(authority: Authority, tenant: string): Promise<void> {
  const { policy } = authority.rulebook;
  if (authority.adopted.get(tenant) === policy.digest) return;
  const signed = authority.keyring.sign({
    ...header(authority, tenant),
    kind: "trust_change",
    change: { type: "policy", digest: policy.digest },
  });
  await adoptPolicy(authority.store.database, tenant, policy, signed);
  authority.adopted.set(tenant, policy.digest);
}
