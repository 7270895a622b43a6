import type { HttpServer, OAuthSettings } from "../../config/settings.ts";
import { accessOf, type Grant } from "./access.ts";
import type { Issuer } from "./authorization-server.ts";

/** The client credentials grant. Its tokens can be had again at any time, so they are never stored. */
export function clientGrant(server: HttpServer, oauth: OAuthSettings): Grant {
  let known: Issuer | undefined;
  return async () => {
    const { discover, grantToClient } = await import("./authorization-server.ts");
    const issuer = known ?? (await discover(server, oauth));
    // After a failure the issuer is looked up afresh.
    known = undefined;
    const tokens = await grantToClient(issuer, oauth);
    known = issuer;
    return accessOf(tokens);
  };
}
