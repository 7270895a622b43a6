import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { keyOf } from "../../sdk/authority/call.ts";
import type { Vault } from "../../sdk/keys/vault.ts";
import type { Database } from "../../sdk/store/database.ts";
import { lockToken, readToken, unlockToken, type TokenName } from "../../sdk/store/upstream-tokens.ts";
import type { TokenStore } from "../upstream/oauth/token-store.ts";

/** Upstreams' tokens, encrypted in the database, where every replica finds them. */
export function tokenStoreOf(database: Database, vault: Vault): TokenStore {
  const nameOf = (tenant: string, key: string): TokenName => ({ tenant, name: keyOf(key) });
  const labelOf = ({ tenant, name }: TokenName): string => `token ${name} ${tenant}`;

  return {
    async load(tenant, key) {
      const token = nameOf(tenant, key);
      return vault.open(labelOf(token), await readToken(database, token));
    },

    async update(tenant, key, change) {
      const token = nameOf(tenant, key);
      const holder = randomUUID();
      let locked = await lockToken(database, token, holder);
      for (; !locked; locked = await lockToken(database, token, holder)) await sleep(100);
      let { body } = locked;
      try {
        const changed = await change(vault.open(labelOf(token), body));
        body = changed === undefined ? null : vault.seal(labelOf(token), changed);
        return changed;
      } finally {
        await unlockToken(database, token, holder, body);
      }
    },
  };
}
