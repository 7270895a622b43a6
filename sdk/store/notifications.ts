import pg from "pg";
import type { Endpoint } from "./database.ts";

/** Carries the id of each approval that a person has acted on. */
export const APPROVALS_CHANNEL = "onceover_approvals";

/**
 * Hears what other replicas announce, on a connection of its own that is opened again whenever it breaks. This only
 * wakes waiters early: polling finds whatever is missed. Returns the function that stops it.
 */
export function hearNotifications(endpoint: Endpoint, onId: (id: string) => void): () => void {
  if (endpoint.exclusive) return () => {};
  let client: pg.Client | undefined;
  let retry: NodeJS.Timeout | undefined;

  function connect(): void {
    const current = (client = new pg.Client(endpoint.config));
    const reconnect = (): void => {
      if (client !== current) return;
      disconnect();
      retry = setTimeout(connect, 1000).unref();
    };
    current.on("error", reconnect).on("notification", ({ payload }) => onId(payload ?? ""));
    current
      .connect()
      .then(() => current.query(`listen ${APPROVALS_CHANNEL}`))
      .then(() => (current as pg.Client & { unref(): void }).unref(), reconnect);
  }

  function disconnect(): void {
    clearTimeout(retry);
    client?.end().catch(() => {});
    client = undefined;
  }

  connect();
  return disconnect;
}
