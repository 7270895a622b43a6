/** Arguments that were tried under an approval of others. They are kept, encrypted, to show a person what differed. */
import type { Authority } from "./authority.ts";

const LARGEST = 256 * 1024;

export function sealTried({ keyring }: Authority, certificateHash: string, json: string): Buffer | null {
  return json.length <= LARGEST ? keyring.vault.seal(`tried ${certificateHash}`, json) : null;
}

export function openTried({ keyring }: Authority, certificateHash: string, sealed: Buffer): string | undefined {
  return keyring.vault.open(`tried ${certificateHash}`, sealed);
}
