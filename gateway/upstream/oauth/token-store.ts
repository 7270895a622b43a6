/** Where tokens and logins under way are kept. The values are secrets, and opaque to the store. */
export interface TokenStore {
  load(tenant: string, key: string): Promise<string | undefined>;
  /**
   * Stores what `change` gives (undefined deletes), and answers with it. If `change` throws, nothing is stored.
   * Updates of one key never overlap, on any replica, so a rotating refresh token is used once.
   */
  update(
    tenant: string,
    key: string,
    change: (current: string | undefined) => Promise<string | undefined>,
  ): Promise<string | undefined>;
}
