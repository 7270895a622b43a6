/** Remembers which certificates were used. Instances of one server must share one, or each takes a certificate once. */
export interface UsedCertificates {
  /**
   * Answers true the first time that it sees `contentHash`, and false after that, even to callers that race. It may
   * forget the hash after `keepUntil`. If it throws, the call is refused.
   */
  claim(contentHash: string, keepUntil: Date): boolean | Promise<boolean>;
}

/** Holds for one process and for as long as it runs. */
export function usedInMemory(): UsedCertificates {
  const used = new Map<string, number>();
  return {
    claim(contentHash, keepUntil) {
      // Certificates come nearly in the order in which they expire, so only the oldest need a look.
      for (const [oldest, until] of used) {
        if (until >= Date.now()) break;
        used.delete(oldest);
      }
      if (used.has(contentHash)) return false;
      used.set(contentHash, keepUntil.getTime());
      return true;
    },
  };
}
