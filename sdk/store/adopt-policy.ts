import type { Database } from "./database.ts";
import { INSERT_CERTIFICATE, type CertificateColumns } from "./rows.ts";

const statement = {
  name: "adopt_policy",
  text: `
    with archived as (
      insert into onceover.policies (digest, body) values ($2, $3) on conflict do nothing
    ),
    changed as (
      insert into onceover.tenant_policies as t (tenant_id, digest) values ($1, $2)
      on conflict (tenant_id) do update set digest = excluded.digest where t.digest <> excluded.digest
      returning tenant_id
    )
    ${INSERT_CERTIFICATE} select $4, tenant_id, null, 'trust_change', null, null, $5 from changed`,
};

/** Archives a policy's text, and stores the certificate if the tenant's policy was another one until now. */
export async function adoptPolicy(
  database: Database,
  tenant: string,
  policy: { readonly digest: string; readonly text: string },
  certificate: CertificateColumns,
): Promise<void> {
  const values = [tenant, policy.digest, Buffer.from(policy.text), certificate.content_hash, certificate.body];
  await database.query(statement, values);
}
