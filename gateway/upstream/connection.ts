import { targetOf, type CallKind } from "../../sdk/binding/call-kind.ts";
import type { Reason } from "../../sdk/policy/reasons.ts";
import type { DispatchPermit } from "../../sdk/core/start.ts";
import { CERTIFICATE_META_KEY } from "../../sdk/evidence/certificate.ts";
import { RawJson } from "../../sdk/json/raw-json.ts";
import { rootsProblem } from "../config/paths/own-files.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Catalog } from "./catalog.ts";
import type { CallReply, Client, Exchange, Reply } from "./exchange.ts";
import type { Link, Readiness } from "./link.ts";
import { readPages, type ListMethod } from "./pages.ts";
import type { Pool, Slot } from "./pool.ts";
import { RELIST_MS } from "./tool-list.ts";
import type { Account } from "./users/accounts.ts";

export const READY_MS = 10_000;
const GONE = "the server's settings have changed";

export const GOVERNED_METHODS: Readonly<Record<CallKind, string>> = {
  tool: "tools/call",
  resource: "resources/read",
  prompt: "prompts/get",
};

/** All that can be sent with no permit. */
export type UngovernedMethod = ListMethod | "completion/complete" | `tasks/${"get" | "result" | "update" | "cancel"}`;

type CallOptions = Omit<Exchange, "method" | "params"> & { readonly task?: RawJson | undefined };

/**
 * One client's way to a server. It is a light handle on a pooled child or session, which other clients may share,
 * and it keeps to that one for as long as it is open.
 */
export class Connection {
  readonly server: UpstreamSettings;
  /** Under per-user credentials, once it has been used: whose account it goes by, or why it goes nowhere. */
  account: Account | undefined;
  refusal: Reason | undefined;
  readonly #client: Client;
  #pool: Pool | undefined;
  #slot: Slot | undefined;

  constructor(server: UpstreamSettings, client: Client, pool: Pool | undefined) {
    this.server = server;
    this.#client = client;
    this.#pool = pool;
    this.#slot = pool?.find(pool.placeOf(client));
  }

  /** The last that is known. It is kept while the server is down. */
  get catalog(): Catalog | undefined {
    return this.link?.tools.catalog;
  }

  /** The one that `catalog` came from. */
  get link(): Link | undefined {
    return this.#slot?.link.tools.catalog ? this.#slot.link : this.#pool?.shared.link;
  }

  /** Whether this client gets a connection of its own that has listed nothing yet, so `catalog` is the tenant's. */
  get borrowsCatalog(): boolean {
    const pool = this.#pool;
    if (!pool?.shared.link.connected || this.link !== pool.shared.link) return false;
    return pool.find(pool.placeOf(this.#client)) !== pool.shared;
  }

  /** Connects, renews the token and lists the tools again, each if need be. A server known to be down answers at once. */
  async ready(waitMs = READY_MS): Promise<Readiness> {
    const problem = rootsProblem(this.server, this.#client.roots);
    if (problem !== undefined) return { ok: false, cause: problem };
    this.#slot?.link.dropIfOutdated();
    const deadline = performance.now() + waitMs;
    const readiness = await this.#use(waitMs, (link) => link.ready(Math.max(0, deadline - performance.now())));
    return typeof readiness === "string" ? { ok: false, cause: readiness } : readiness;
  }

  /** Lists the tools again, starting after this call. Answers why there is no new list, if there is none. */
  relist(waitMs = RELIST_MS): Promise<string | undefined> {
    return this.#use(waitMs, (link) => link.relist(waitMs));
  }

  /** Every page of a list. One that never ends is `lost`, with the limit as its cause. */
  async list(
    method: Exclude<ListMethod, "tools/list">,
  ): Promise<{ kind: "items"; items: RawJson[] } | Exclude<Reply, { kind: "result" }>> {
    if (!this.#pool) return { kind: "not_sent", cause: GONE };
    const pages = await readPages(method, this.#pool.context.limits(), (exchange) =>
      this.request({ ...exchange, method }),
    );
    if (pages.kind !== "items") return pages;
    if (pages.fault !== undefined) this.#pool?.context.log.write("warn", pages.fault);
    return pages.cutOff === undefined ? { kind: "items", items: pages.items } : { kind: "lost", cause: pages.cutOff };
  }

  /** The only way to call a tool, read a resource or get a prompt. What is sent is the permit's, and a permit works once. */
  async call(permit: DispatchPermit, { task, meta, ...options }: CallOptions): Promise<CallReply> {
    const { execution, argumentsJson, inputsJson, round } = permit.dispatch;
    if (execution.server !== this.server.name || !permit.use())
      throw new TypeError("this permit is spent, or is for another server");
    const { kind, name } = targetOf(execution.tool);
    const args = RawJson.trusted(argumentsJson);
    const inputs = RawJson.trusted(inputsJson);
    const params = {
      uri: kind === "resource" ? args.get("uri") : undefined,
      name: kind === "resource" ? undefined : name,
      arguments: kind === "resource" ? undefined : args,
      task,
      inputResponses: inputs.get("inputResponses"),
      requestState: inputs.get("requestState"),
    };
    const attached = this.server.attachCertificate && { [CERTIFICATE_META_KEY]: attachedAllow(permit) };
    const method = GOVERNED_METHODS[kind];
    const reply = await this.send({ ...options, method, params, meta: attached ? { ...meta, ...attached } : meta });
    // A verifier of version 1 certificates knows no such outcome.
    return round === 0 && execution.certificate_version > 1 ? this.#asRefused(reply) : reply;
  }

  #asRefused(reply: Reply): CallReply {
    const { server } = this;
    if (reply.kind !== "lost" || !reply.refusal || !("refusals" in server)) return reply;
    const { cause, refusal } = reply;
    if (!server.refusals.includes(refusal.http_status)) return reply;
    // The scope is the server's own text, which a contract could not check.
    const mayShow =
      server.contracts.size === 0 && this.#pool?.context.secrets.shows(refusal.scope ?? "", server.redact) === false;
    return { kind: "refused", cause, refusal: mayShow ? refusal : { ...refusal, scope: undefined } };
  }

  async request(exchange: Exchange & { readonly method: UngovernedMethod }): Promise<Reply> {
    if (Object.values(GOVERNED_METHODS).includes(exchange.method))
      throw new TypeError(`${exchange.method} is sent only with a permit`);
    return this.send(exchange);
  }

  /** Sends it at most once. Never throws. */
  protected async send(exchange: Exchange): Promise<Reply> {
    const problem = rootsAmong(exchange)
      .map((roots) => rootsProblem(this.server, roots))
      .find((cause) => cause !== undefined);
    if (problem !== undefined) return { kind: "not_sent", cause: problem };
    const timeout = exchange.timeout ?? this.server.timeout;
    const reply = await this.#use(timeout, (link) => link.request(exchange, this.#client, timeout));
    return typeof reply === "string" ? { kind: "not_sent", cause: reply } : reply;
  }

  /**
   * Keeps the child or session open between requests, as a running task or an `input_required` round needs, even if
   * the client's session ends or the config changes. Call the result to let go.
   */
  hold(): () => void {
    let slot = this.#slot;
    if (slot) slot.users++;
    return () => {
      if (slot) slot.users--;
      slot = undefined;
    };
  }

  protected moveTo(pool: Pool | undefined): void {
    this.#pool = pool;
    this.#slot = pool?.find(pool.placeOf(this.#client));
  }

  async #use<T>(waitMs: number, work: (link: Link) => Promise<T>): Promise<T | string> {
    const slot = this.#slot?.link.closed === false ? this.#slot : await this.#take(waitMs);
    if (typeof slot === "string") return slot;
    this.#slot = slot;
    slot.users++;
    try {
      return await work(slot.link);
    } finally {
      slot.users--;
      slot.usedAt = performance.now();
    }
  }

  async #take(waitMs: number): Promise<Slot | string> {
    const pool = this.#pool;
    if (!pool) return GONE;
    // Whether a connection of its own is needed, or could work at all, shows on the shared one.
    if (!pool.find(pool.placeOf(this.#client)) && (!pool.context.protocol.era || pool.shared.link.health.down)) {
      const readiness = await pool.shared.link.ready(waitMs);
      if (!readiness.ok) return readiness.cause;
    }
    return pool.take(pool.placeOf(this.#client));
  }
}

function attachedAllow({ dispatch: { certificate, dispatchSecret } }: DispatchPermit): RawJson {
  const salts = { ...certificate.salts, [certificate.content.dispatch_digest ?? ""]: dispatchSecret };
  return RawJson.trusted(JSON.stringify({ ...certificate, salts }));
}

/** A 2026-07-28 server is told roots in the answers that a further round carries. */
function rootsAmong({ params: { inputResponses } }: Exchange): RawJson[] {
  if (inputResponses === undefined) return [];
  return [...RawJson.of(inputResponses).members()].flatMap(([, answer]) => answer.get("roots") ?? []);
}
