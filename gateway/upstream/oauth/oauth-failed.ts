import { OnceoverError } from "../../../sdk/errors.ts";

/** A token could not be had. The message holds no address or secret. */
export class OAuthFailed extends OnceoverError {
  /** The authorization server's own error code. */
  readonly refusal: string | undefined;

  constructor(message: string, refusal?: string) {
    super("oauth_failed", message);
    this.refusal = refusal;
  }
}
