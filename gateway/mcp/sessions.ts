import { randomUUID } from "node:crypto";
import { EMPTY_OBJECT, RawJson, writeJson } from "../../sdk/json/raw-json.ts";
import type { AgentSettings } from "../config/settings.ts";
import { seal, unseal, type Endpoint } from "./endpoint.ts";
import { Session } from "./session.ts";

const IDLE = 30 * 60_000;
const MAX_SESSIONS = 10_000;
/** A session id travels in a header, so the capabilities in it have to be short. */
const MAX_CAPABILITIES = 2048;

export function clientNameIn(greeting: RawJson): string | undefined {
  return greeting.get("clientInfo")?.get("name")?.asString()?.slice(0, 32);
}

/** A session's id is its sealed state, so it outlives a restart and works on every replica. */
export class Sessions {
  readonly #sessions = new Map<string, Session>();
  readonly #ended = new Set<string>();
  readonly #sweeper = setInterval(() => this.#closeIdle(IDLE), 60_000).unref();

  /** `greeting` is the params of `initialize`. */
  create(endpoint: Endpoint, greeting: RawJson, id: string = randomUUID()): string {
    const capabilities = greeting.get("capabilities") ?? EMPTY_OBJECT;
    const client = clientNameIn(greeting);
    const brief = (value: RawJson): boolean => value.text.length <= MAX_CAPABILITIES / 4;
    const kept =
      capabilities.text.length <= MAX_CAPABILITIES
        ? capabilities
        : new Map([...capabilities.members()].filter(([name, value]) => name.length < 20 && brief(value)).slice(0, 8));
    return seal(
      endpoint,
      "session",
      writeJson({ id, by: endpoint.relay.lifetime.gatewayId, capabilities: kept, client }),
    );
  }

  /** Undefined for an id that was not made for this agent and endpoint, or whose session has been ended here. */
  find(endpoint: Endpoint, token: string): Session | undefined {
    const text = unseal(endpoint, "session", token);
    const state = text === undefined ? undefined : RawJson.trusted(text);
    const [id, capabilities] = [state?.get("id")?.asString(), state?.get("capabilities")];
    if (id === undefined || !capabilities || this.#ended.has(id)) return undefined;
    let session = this.#sessions.get(id);
    if (!session) {
      if (this.#sessions.size >= MAX_SESSIONS) this.#closeIdle(0);
      this.#sessions.set(id, (session = new Session(id, endpoint, capabilities)));
      session.clientName = state?.get("client")?.asString();
      session.interests.missedChanges = state?.get("by")?.asString() !== endpoint.relay.lifetime.gatewayId;
    }
    session.usedBy(endpoint);
    return session;
  }

  end(session: Session): void {
    this.forget(session);
    this.#ended.add(session.id);
    const [oldest = ""] = this.#ended;
    if (this.#ended.size > MAX_SESSIONS) this.#ended.delete(oldest);
  }

  /** Lets go of all that a session holds here. Its id still works. */
  forget(session: Session): void {
    this.#sessions.delete(session.id);
    session.close();
  }

  forgetUnless(keep: (agent: AgentSettings) => boolean): void {
    for (const session of this.#sessions.values()) if (!session.outlives(keep)) this.forget(session);
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.forgetUnless(() => false);
  }

  #closeIdle(idle: number): void {
    for (const session of this.#sessions.values()) {
      if (!session.busy && performance.now() - session.usedAt >= idle) this.forget(session);
    }
  }
}
