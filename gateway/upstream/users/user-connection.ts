import type { Reason } from "../../../sdk/authority/decision.ts";
import type { UpstreamSettings } from "../../config/settings.ts";
import { Connection } from "../connection.ts";
import type { Client, Exchange, Reply } from "../exchange.ts";
import type { Readiness } from "../link.ts";
import { within } from "../waiting.ts";
import type { Lodging } from "./lodging.ts";
import type { Lodgings } from "./lodgings.ts";
import { lapsed } from "./refusals.ts";

const READY_MS = 10_000;

/**
 * A client's way to a server with per-user credentials. Its first use reads the user's account, and it keeps to that
 * account from then on: a call that was bound to one account cannot go out under another.
 */
export class UserConnection extends Connection {
  readonly #lodgings: Lodgings;
  readonly #person: string | undefined;
  #entering: Promise<Lodging | undefined> | undefined;

  constructor(server: UpstreamSettings, client: Client, lodgings: Lodgings) {
    super(server, client, lodgings.poolOf(client.user));
    this.#lodgings = lodgings;
    this.#person = client.user;
  }

  override async ready(waitMs = READY_MS): Promise<Readiness> {
    const lodging = await this.#enter();
    if (!lodging) return { ok: false, cause: this.#cause };
    const deadline = performance.now() + waitMs;
    const left = (): number => Math.max(0, deadline - performance.now());
    const readiness = await super.ready(waitMs);
    if (readiness.ok) return readiness;
    if (!(await within(left(), lodging.isRefused())))
      return lodging.pool.shared.link.connected ? super.ready(left()) : readiness;
    this.#refuse(lapsed(this.#lodgings.context.server));
    return { ok: false, cause: this.#cause };
  }

  override async relist(): Promise<void> {
    if (await this.#enter()) await super.relist();
  }

  override async list(method: Parameters<Connection["list"]>[0]): ReturnType<Connection["list"]> {
    return (await this.#enter()) ? super.list(method) : { kind: "not_sent", cause: this.#cause };
  }

  override async request(exchange: Exchange): Promise<Reply> {
    return (await this.#enter()) ? super.request(exchange) : { kind: "not_sent", cause: this.#cause };
  }

  /** A cause is put into a sentence. */
  get #cause(): string {
    return this.refusal?.message.replace(/^./, (first) => first.toLowerCase()).replace(/\.$/, "") ?? "";
  }

  #enter(): Promise<Lodging | undefined> {
    return (this.#entering ??= this.#lodgings.enter(this.#person).then((entered) => {
      if ("code" in entered) {
        this.#refuse(entered);
        return undefined;
      }
      this.account = entered.account;
      this.moveTo(entered.lodging.pool);
      return entered.lodging;
    }));
  }

  #refuse(reason: Reason): void {
    this.refusal = reason;
    this.#entering = Promise.resolve(undefined);
    this.moveTo(undefined);
  }
}
