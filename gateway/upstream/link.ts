import { RawJson } from "../../sdk/binding/raw-json.ts";
import { codeOf } from "../../sdk/errors.ts";
import type { Limits, UpstreamSettings } from "../config/settings.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { Audience } from "./audience.ts";
import type { Catalog } from "./catalog.ts";
import { Channel, type ChannelContext } from "./channel.ts";
import type { Client, Exchange, Reply } from "./exchange.ts";
import { handshake, settleRoots, type Traits } from "./handshake.ts";
import { Health, QUICK_TRY_MS } from "./health.ts";
import type { Credentials } from "./oauth/credentials.ts";
import { readPages } from "./pages.ts";
import type { Place } from "./place.ts";
import { Router } from "./router.ts";
import { SandboxRefused } from "./sandbox/refused.ts";
import type { ServerLog } from "./server-log.ts";
import { RELIST_MS, ToolList } from "./tool-list.ts";
import type { Failure } from "./transport/transport.ts";
import { within } from "./waiting.ts";
import { LIST_CHANGED } from "./wire.ts";

const CLOSED = "the connection to the server has been closed";

export type Readiness =
  | { readonly ok: true; readonly catalog: Catalog }
  | { readonly ok: false; readonly cause: string };

export interface LinkContext extends Credentials {
  readonly server: UpstreamSettings;
  readonly traits: Traits;
  readonly log: ServerLog;
  readonly secrets: Secrets;
  readonly limits: () => Limits;
  onConnected(): void;
  /** The link has a new catalog, of which no client has heard yet. */
  onCatalog(link: Link): void;
}

/** One pooled connection: a channel to the server, replaced whenever it fails, and what outlives each channel. */
export class Link {
  readonly place: Place;
  readonly audience: Audience;
  readonly router: Router;
  readonly tools: ToolList;
  readonly health: Health;
  closed = false;
  readonly #context: LinkContext;
  readonly #channelContext: ChannelContext;
  /** The channel in use, one that is opening, and any that are finishing their requests. */
  readonly #channels = new Set<Channel>();
  #channel: Channel | undefined;
  #connecting: Promise<void> | undefined;
  /** An HTTP server that was ready counts as ready until a client's request has found that it is not. */
  #presumedUp = false;
  /** Someone was told that the server is not there, and should hear when it is. */
  #missed = false;

  constructor(place: Place, context: LinkContext) {
    const { log, limits, bearer, secrets } = context;
    this.place = place;
    this.#context = context;
    this.health = new Health(log, () => void this.connect());
    this.tools = new ToolList({
      log,
      limits,
      channel: () => this.#channel,
      onChange: () => {
        context.onCatalog(this);
        this.audience.tell(LIST_CHANGED.tools);
      },
    });
    this.audience = new Audience({
      log,
      onToolsChanged: (announced) => this.tools.invalidate(announced),
      prepare: async () => bearer?.renew(),
    });
    this.router = new Router(this.audience, place.roots, log);
    this.#channelContext = {
      log,
      limits,
      bearer,
      secrets,
      onNotification: (incoming) => this.router.notification(incoming),
      onRequest: (incoming, signal) => this.router.request(incoming, signal),
      onResult: (call, result) => this.router.noteResult(call, result),
      onGap: () => this.audience.gap(),
      onSpent: (channel, failure) => this.#lose(channel, failure),
      onClosed: (channel) => this.#channels.delete(channel),
    };
  }

  get connected(): boolean {
    return this.#channel !== undefined;
  }

  /** Whether a client's request is in flight, or is still listened for. */
  get busy(): boolean {
    return [...this.#channels].some((channel) => channel.busy);
  }

  /** The catalog, if a request could go out this instant. */
  get readyNow(): Catalog | undefined {
    return this.#channel && this.tools.fresh && this.#context.bearer?.fresh !== false ? this.tools.catalog : undefined;
  }

  async ready(waitMs: number): Promise<Readiness> {
    const problem = await within(waitMs, this.#prepare());
    const { catalog } = this.tools;
    const reachable = this.#channel ?? (this.#presumedUp && this.health.down);
    const authorized = !this.#context.bearer || this.#context.bearer.token !== undefined;
    if (catalog && reachable && authorized && problem === undefined) return { ok: true, catalog };
    this.#missed = !this.#channel;
    return { ok: false, cause: problem ?? this.#whyNot() };
  }

  async relist(): Promise<void> {
    const relist = async (): Promise<void> => {
      if (!this.#channel && (!this.health.down || this.#presumedUp)) await this.connect();
      await this.#context.bearer?.renew();
      await this.tools.refresh();
      // If the list found the session gone, the new session's list takes its place.
      if (!this.#channel && !this.health.down) await this.connect();
    };
    await within(RELIST_MS, relist());
  }

  /** Asked on no client's behalf. Undefined unless the whole list comes in time. */
  async listPrompts(): Promise<RawJson[] | undefined> {
    const channel = this.#channel;
    const send = (exchange: Exchange, on: Channel) => on.request(exchange, undefined, RELIST_MS);
    const reading = channel && readPages("prompts/list", this.#context.limits(), (exchange) => send(exchange, channel));
    const pages = reading && (await within(RELIST_MS, reading));
    return pages?.kind === "items" && pages.cutOff === undefined ? pages.items : undefined;
  }

  async request(exchange: Exchange, client: Client, timeout: number): Promise<Reply> {
    this.router.serve(client);
    let left = timeout;
    if (!this.#channel || this.#context.bearer?.fresh === false || this.audience.wantLogs(exchange.logLevel)) {
      const startedAt = performance.now();
      const cause = await this.#prepareFor(exchange, timeout);
      if (cause !== undefined) return this.#notSent(exchange, cause);
      left = Math.max(1, timeout - (performance.now() - startedAt));
    }
    if (!this.#channel) return this.#notSent(exchange, this.#whyNot());
    const reply = await this.#channel.request(exchange, client, left);
    return reply.kind === "not_sent" ? this.#notSent(exchange, reply.cause) : reply;
  }

  /** Tries to connect now, unless a try is under way. */
  connect(): Promise<void> {
    if (this.#channel || this.closed) return Promise.resolve();
    return (this.#connecting ??= this.#connect());
  }

  async close(): Promise<void> {
    this.closed = true;
    this.#presumedUp = false;
    this.#channel = undefined;
    this.health.stop();
    await Promise.all([...this.#channels].map((channel) => channel.close()));
  }

  #whyNot(): string {
    return this.closed ? CLOSED : (this.health.down?.cause ?? "the server is still starting");
  }

  #notSent({ method }: Exchange, cause: string): Reply {
    if (!this.#channel && !method.endsWith("/list")) this.#presumedUp = false;
    return { kind: "not_sent", cause };
  }

  async #prepare(): Promise<string | undefined> {
    if (!this.health.down) await this.connect();
    else if (this.health.worthQuickTry) await within(QUICK_TRY_MS, this.connect());
    if (!this.#channel && !this.#presumedUp) return undefined;
    const problem = await this.#context.bearer?.renew();
    if (problem !== undefined) return problem;
    await this.tools.freshen();
    if (!this.health.down) await this.connect();
    return undefined;
  }

  /** Answers why the request cannot go, if it cannot. */
  async #prepareFor({ method, params, logLevel, signal }: Exchange, timeout: number): Promise<string | undefined> {
    const name = method === "tools/call" ? RawJson.of(params.name ?? null).asString() : undefined;
    const known = this.tools.catalog?.tools;
    const prepare = async (): Promise<string | undefined> => {
      if (!this.health.down || this.#presumedUp) await this.connect();
      if (!this.#channel) return this.#whyNot();
      const problem = await this.#context.bearer?.renew();
      await this.audience.wantLogs(logLevel);
      return problem;
    };
    const problem = await within(
      timeout,
      prepare().then((cause) => ({ cause })),
      signal,
    );
    if (!problem) return signal?.aborted ? "the request was cancelled" : this.#whyNot();
    // The call was decided on the definition that the last channel listed.
    const changed = name !== undefined && known && known.get(name) !== this.tools.catalog?.tools.get(name);
    return problem.cause ?? (changed ? "the tool changed when the server reconnected" : undefined);
  }

  async #connect(): Promise<void> {
    this.health.trying();
    const before = this.tools.catalog;
    const opened = await this.#open().catch((error: unknown): Failure => ({
      cause:
        error instanceof SandboxRefused
          ? error.message
          : `the connection to the server could not be opened (${codeOf(error) ?? "unknown error"})`,
    }));
    this.#connecting = undefined;
    if (this.closed) return;
    const failure = opened instanceof Channel ? opened.spent : opened;
    if (opened instanceof Channel && !failure) return this.#use(opened, before);
    if (opened instanceof Channel) void opened.close();
    if (failure) this.health.failed(failure);
  }

  async #open(): Promise<Channel | Failure> {
    const { server, traits, log, bearer } = this.#context;
    const problem = await bearer?.renew();
    if (problem !== undefined) return { cause: problem };
    const open = (settings: UpstreamSettings): Channel => {
      if (this.closed) throw new Error(CLOSED);
      const channel = new Channel(settings, this.#channelContext);
      this.#channels.add(channel);
      return channel;
    };
    const greeted = await handshake({ server, traits, log, capabilities: this.place.capabilities, open });
    if ("cause" in greeted) return greeted;
    const { channel, greeting } = greeted;
    this.router.forgetTasks();
    await this.audience.moveTo(channel, greeting);
    const cause = await this.tools.load(channel, greeting);
    if (this.place.roots && greeting.era === "legacy") await settleRoots(channel);
    if (cause === undefined) return channel;
    const failure = channel.spent ?? { cause };
    void channel.close();
    return failure;
  }

  #use(channel: Channel, before: Catalog | undefined): void {
    const { catalog } = this.tools;
    const { server, log } = this.#context;
    const missed = this.#missed || this.health.down !== undefined;
    this.#channel = channel;
    this.#presumedUp = server.type !== "stdio";
    this.#missed = false;
    this.health.connected();
    log.logger.info({ protocolVersion: catalog?.protocolVersion, tools: catalog?.tools.size }, "the server is ready");
    this.#context.onCatalog(this);
    this.tools.catchUp();
    if (missed || (before && before.tools !== catalog?.tools)) this.audience.tell(LIST_CHANGED.tools);
    for (const list of ["prompts", "resources"] as const) {
      if ((missed || before) && catalog?.capabilities.get(list)) this.audience.tell(LIST_CHANGED[list]);
    }
    this.#context.onConnected();
  }

  #lose(channel: Channel, failure: Failure): void {
    if (channel !== this.#channel) return;
    this.#channel = undefined;
    channel.drain();
    this.health.lost(failure);
  }
}
