/** The browser's half of a server's OAuth login. The gateway redeems the code, so no token passes through here. */
import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { ApiClient } from "../../sdk/client/api-client.ts";
import { messageOf, OnceoverError } from "../../sdk/errors.ts";

/** As long as the gateway keeps a login that has been begun. */
const PATIENCE_MINUTES = 10;

/** Resolves once the gateway holds the tokens. `show` is given the address for the person to open. */
export async function logIn(api: ApiClient, name: string, port: number, show: (url: string) => void): Promise<void> {
  const listener = createServer();
  await once(listener.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    throw new OnceoverError("cannot_listen", `cannot wait for the redirect on port ${port}: ${messageOf(error)}`);
  });
  try {
    const path = `servers/${encodeURIComponent(name)}/login`;
    const redirect_uri = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;
    const { url, state } = await api.post<{ url: string; state: string }>(path, { redirect_uri });
    const redirected = redirectWith(listener, state);
    show(url);
    const { query, page } = await redirected;
    try {
      await api.open(`${path}/finish`, { query }, AbortSignal.timeout(90_000));
    } catch (error) {
      await answer(page, 400, "The login failed. Your terminal says why.");
      throw error;
    }
    await answer(page, 200, "Onceover is logged in. You can close this page.");
  } finally {
    listener.close();
    listener.closeAllConnections();
  }
}

/** Any page or program on this machine can reach the port, so only a request with this login's state counts. */
function redirectWith(listener: Server, state: string): Promise<{ query: string; page: ServerResponse }> {
  return new Promise((resolve, reject) => {
    const late = new OnceoverError("login_timed_out", `no browser came back within ${PATIENCE_MINUTES} minutes`);
    setTimeout(reject, PATIENCE_MINUTES * 60_000, late).unref();
    listener.on("request", ({ url = "" }, page) => {
      const query = /^\/callback\?(.*)$/.exec(url)?.[1] ?? "";
      if (new URLSearchParams(query).get("state") === state) resolve({ query, page });
      else void answer(page, 404, "This is not the login that Onceover is waiting for.");
    });
  });
}

async function answer(page: ServerResponse, status: number, text: string): Promise<void> {
  if (page.destroyed) return;
  page.writeHead(status, { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" }).end(`${text}\n`);
  await once(page, "close");
}
