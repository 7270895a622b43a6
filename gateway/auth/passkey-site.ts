/** Browsers offer passkeys only to a page with a host name, over HTTPS or on localhost. */
import { isIP } from "node:net";

const THIS_MACHINE = new Set(["127.0.0.1", "[::1]", "0.0.0.0", "[::]"]);

export function takesPasskeys({ protocol, hostname }: URL): boolean {
  if (hostname === "localhost" || hostname.endsWith(".localhost")) return true;
  return protocol === "https:" && isIP(hostname.replace(/^\[|\]$/g, "")) === 0;
}

/** The same page, by the name `localhost` if it was given by this machine's own address. */
export function byName(address: string | URL): URL {
  const url = new URL(address);
  if (THIS_MACHINE.has(url.hostname)) url.hostname = "localhost";
  return url;
}
