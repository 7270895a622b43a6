import type { RawJson } from "../../sdk/binding/raw-json.ts";
import type { Greeting } from "./catalog.ts";
import { ChangeStream } from "./change-stream.ts";
import type { Channel } from "./channel.ts";
import type { Client, Listener, Reply } from "./exchange.ts";
import { EMPTY_RESULT, errorAnswer } from "./message.ts";
import type { ServerLog } from "./server-log.ts";
import { within } from "./waiting.ts";
import { ERROR, LIST_CHANGED, LOG_LEVELS, reachesLevel } from "./wire.ts";

/** How long a server may take over a request that only sets things up, before the gateway goes on without it. */
const SETUP_MS = 2000;

/** A listener, as a connection sees it. */
export interface Member {
  readonly client: Client;
  readonly listener: Listener;
  readonly uris: ReadonlySet<string>;
  readonly logLevel: string | undefined;
}

export interface AudienceContext {
  readonly log: ServerLog;
  onToolsChanged(announced: boolean): void;
  prepare(): Promise<unknown>;
}

/** The listeners of one connection, and what the server has been asked to send for them. */
export class Audience {
  readonly members = new Set<Member>();
  readonly #context: AudienceContext;
  readonly #subscriptions = new Map<string, { readonly members: Set<Member>; reply: Promise<Reply> }>();
  #channel: Channel | undefined;
  #capabilities: RawJson | undefined;
  #changes: ChangeStream | undefined;
  #logLevel: string | undefined;
  #settingLevel: Promise<unknown> | undefined;

  constructor(context: AudienceContext) {
    this.#context = context;
  }

  /** Asks a new channel for all that the last one was asked for. */
  async moveTo(channel: Channel, { era, capabilities }: Greeting): Promise<void> {
    this.#channel = channel;
    this.#capabilities = capabilities;
    this.#logLevel = this.#changes = undefined;
    if (era === "modern") {
      this.#changes = new ChangeStream(channel, {
        capabilities,
        uris: () => [...this.#subscriptions.keys()],
        onChange: (method, params) => this.hear(method, params),
        onGap: () => this.gap(),
        prepare: () => this.#context.prepare(),
      });
      await within(SETUP_MS, this.#changes.update());
      return;
    }
    const asked: unknown[] = [...this.members].map((member) => this.wantLogs(member.logLevel));
    for (const uri of this.#subscriptions.keys()) asked.push(this.#ask("resources/subscribe", uri));
    await within(SETUP_MS, Promise.all(asked));
  }

  /** Takes a notification that is about the server and not about any one call. False for any other. */
  hear(method: string, params: RawJson | undefined): boolean {
    if (method === LIST_CHANGED.tools) this.#context.onToolsChanged(true);
    else if (method === LIST_CHANGED.prompts || method === LIST_CHANGED.resources) this.tell(method, params);
    else if (method !== "notifications/resources/updated") return false;
    else this.tell(method, params, this.#subscriptions.get(params?.get("uri")?.asString() ?? "")?.members ?? []);
    return true;
  }

  /** Changes may have gone unheard. */
  gap(): void {
    this.#context.onToolsChanged(false);
  }

  tell(method: string, params?: RawJson, members: Iterable<Member> = this.members): void {
    for (const { listener } of members) {
      try {
        listener.onNotification(method, params);
      } catch (error) {
        this.#context.log.logger.error({ err: error }, "a listener failed");
      }
    }
  }

  /** The server is asked once for each URI, however many members want it. */
  async subscribe(member: Member, uri: string): Promise<Reply> {
    if (this.#changes && !this.#capabilities?.get("resources")?.get("subscribe")?.isTrue) {
      return errorAnswer(ERROR.methodNotFound, "The server does not offer subscriptions to resources.");
    }
    let subscription = this.#subscriptions.get(uri);
    if (!subscription) {
      subscription = { members: new Set(), reply: this.#ask("resources/subscribe", uri) };
      this.#subscriptions.set(uri, subscription);
    }
    subscription.members.add(member);
    const reply = await subscription.reply;
    if (reply.kind === "result" || this.#subscriptions.get(uri) !== subscription) return reply;
    subscription.members.delete(member);
    if (subscription.members.size === 0) this.#subscriptions.delete(uri);
    return reply;
  }

  async unsubscribe(member: Member, uri: string): Promise<Reply> {
    const members = this.#subscriptions.get(uri)?.members;
    if (!members?.delete(member) || members.size > 0) return EMPTY_RESULT;
    this.#subscriptions.delete(uri);
    const reply = await this.#ask("resources/unsubscribe", uri);
    // No update reaches the member now, whether or not the server heard.
    return reply.kind === "result" ? reply : EMPTY_RESULT;
  }

  /** Takes in a member with the subscriptions that it had elsewhere. They are kept even if the server is down. */
  join(member: Member): void {
    this.members.add(member);
    void this.wantLogs(member.logLevel);
    for (const uri of member.uris) {
      const known = this.#subscriptions.get(uri);
      if (known) known.members.add(member);
      else
        this.#subscriptions.set(uri, {
          members: new Set([member]),
          reply: this.#ask("resources/subscribe", uri).then(() => EMPTY_RESULT),
        });
    }
  }

  leave(member: Member): void {
    this.members.delete(member);
    for (const uri of this.#subscriptions.keys()) void this.unsubscribe(member, uri);
  }

  /** Makes a legacy server at least this verbose. Gives something to wait for while that is not yet so. */
  wantLogs(level: string | undefined): Promise<unknown> | undefined {
    if (level === undefined || this.#changes || !this.#capabilities?.get("logging")) return undefined;
    if (!LOG_LEVELS.includes(level) || (this.#logLevel && reachesLevel(level, this.#logLevel)))
      return this.#settingLevel;
    this.#logLevel = level;
    // One at a time: over HTTP, two requests could otherwise arrive in either order.
    const setting = Promise.resolve(this.#settingLevel)
      .then(() => this.#channel?.request({ method: "logging/setLevel", params: { level }, timeout: SETUP_MS }))
      .then(() => {
        if (this.#settingLevel === setting) this.#settingLevel = undefined;
      });
    return (this.#settingLevel = setting);
  }

  #ask(method: "resources/subscribe" | "resources/unsubscribe", uri: string): Promise<Reply> {
    if (this.#changes) return this.#changes.update();
    const unconnected: Reply = { kind: "not_sent", cause: "the server is not connected" };
    return this.#channel?.request({ method, params: { uri } }) ?? Promise.resolve(unconnected);
  }
}
