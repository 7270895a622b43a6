import { clientOf, rootsFor, type Peer } from "../relay/peer.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import { serverFor } from "../relay/target.ts";
import type { Listener } from "../upstream/exchange.ts";
import type { Listening } from "../upstream/listening.ts";
import { errorAnswer } from "../upstream/message.ts";
import { ERROR, LIST_CHANGED } from "../upstream/wire.ts";
import { serversOf, type Endpoint } from "./endpoint.ts";
import { whileTrusted } from "./pinned.ts";
import { isListed } from "./visibility.ts";

const UNHEARD = errorAnswer(ERROR.methodNotFound, "The client takes no such request.");

type Hearer = Pick<Peer, "agent" | "session" | "capabilities" | "roots" | "logLevel">;

/** What one client hears from an endpoint's servers outside any request: list changes, resource updates, logs. */
export class Interests {
  /** The client was last served by another process, so lists may have changed unannounced. */
  missedChanges = false;
  readonly #endpoint: Endpoint;
  readonly #listener: Listener;
  readonly #listenings = new Map<string, Listening>();
  #hearer: Hearer | undefined;
  #logLevel: string | undefined;
  #closed = false;

  constructor(endpoint: Endpoint, listener: Listener) {
    this.#endpoint = endpoint;
    this.#listener = listener;
  }

  get following(): boolean {
    return this.#hearer !== undefined;
  }

  /** Listens to every server of the endpoint, and goes on doing so across reloads. */
  async follow(hearer: Hearer): Promise<void> {
    if (!this.#hearer && !this.#closed) this.#endpoint.relay.reloads.add(this.#reloaded);
    this.#hearer = hearer;
    await Promise.all(serversOf(this.#endpoint).map((server) => this.on(server, hearer)));
    if (this.missedChanges) this.#announce();
    this.missedChanges = false;
  }

  /** The listening on one server. Other roots mean another connection, to which the subscriptions move. */
  async on(server: UpstreamSettings, hearer: Hearer): Promise<Listening> {
    const roots = await rootsFor(server, hearer);
    const before = this.#listenings.get(server.name);
    if (before && before.client.roots?.text === roots?.text) return before;
    const listener = whileTrusted(this.#endpoint, server.name, this.#listener);
    const listening = this.#endpoint.relay.upstreams.listen(server.name, clientOf(hearer, roots), {
      onRequest: async (...asked) => (this.#muffles(server) ? undefined : listener.onRequest?.(...asked)) ?? UNHEARD,
      onNotification: (method, params) => {
        if (method === "notifications/message" && this.#muffles(server)) return;
        // The rules may have changed since the client subscribed.
        const uri = method === "notifications/resources/updated" ? params?.get("uri")?.asString() : undefined;
        if (uri === undefined || isListed(this.#endpoint, "resource", server.name, uri)) {
          listener.onNotification(method, params);
        }
      },
    });
    this.#listenings.set(server.name, listening);
    const logLevel = this.#logLevel ?? hearer.logLevel;
    if (logLevel !== undefined) listening.setLogLevel(logLevel);
    for (const uri of before?.uris ?? []) void listening.subscribe(uri);
    before?.close();
    if (this.#closed) listening.close();
    return listening;
  }

  setLogLevel(level: string): void {
    this.#logLevel = level;
    for (const listening of this.#listenings.values()) listening.setLogLevel(level);
  }

  async unsubscribe(uri: string): Promise<void> {
    const holders = [...this.#listenings.values()].filter(({ uris }) => uris.has(uri));
    await Promise.all(holders.map((listening) => listening.unsubscribe(uri)));
  }

  close(): void {
    this.#closed = true;
    this.#endpoint.relay.reloads.delete(this.#reloaded);
    for (const listening of this.#listenings.values()) listening.close();
  }

  /** New servers and new rules both change what is listed. */
  readonly #reloaded = (): void => {
    this.missedChanges = true;
    if (this.#hearer) void this.follow(this.#hearer);
  };

  /** A log message or a question of a server with contracts could quote an answer that is withheld. */
  #muffles({ name }: UpstreamSettings): boolean {
    return (serverFor(this.#endpoint.relay, this.#endpoint.agent, name)?.contracts.size ?? 0) > 0;
  }

  #announce(): void {
    for (const method of Object.values(LIST_CHANGED)) this.#listener.onNotification(method, undefined);
  }
}
