import { RawJson } from "../../sdk/binding/raw-json.ts";
import type { Audience, Member } from "./audience.ts";
import type { Call } from "./call.ts";
import type { Incoming } from "./channel.ts";
import type { Answer, Client, Exchange } from "./exchange.ts";
import { EMPTY_RESULT, errorAnswer, ownId } from "./message.ts";
import type { ServerLog } from "./server-log.ts";
import { ERROR, META, reachesLevel } from "./wire.ts";

const TASKS_KEPT = 1000;
const AMBIGUOUS =
  "Onceover cannot tell which client this request is for, because several share this connection. " +
  "Set `isolation: session` for this server in the gateway's config.";

/** Someone to hand a message to: a request in flight or a listener. */
type Recipient = Pick<Exchange, "onNotification" | "onRequest" | "logLevel">;

/** Decides whose a server's request or notification is. When that is not certain, it is nobody's. */
export class Router {
  readonly #audience: Audience;
  readonly #roots: RawJson | undefined;
  readonly #log: ServerLog;
  /** The call that started each task. */
  readonly #tasks = new Map<string, Pick<Call, "id" | "client"> & Pick<Exchange, "onProgress">>();
  #firstClient: Client | undefined;
  #severalClients = false;
  #severalAgents = false;

  constructor(audience: Audience, roots: RawJson | undefined, log: ServerLog) {
    this.#audience = audience;
    this.#roots = roots;
    this.#log = log;
  }

  /** From now on, anything that the server says may be this client's. */
  serve(client: Client): void {
    this.#firstClient ??= client;
    this.#severalAgents ||= client.agent !== this.#firstClient.agent;
    this.#severalClients ||= !sameClient(client, this.#firstClient);
  }

  /** Task ids and progress tokens mean nothing to a new child or session. */
  forgetTasks(): void {
    this.#tasks.clear();
  }

  noteResult({ id, client, exchange }: Call, result: RawJson): void {
    const task = exchange.params.task === undefined ? undefined : result.get("task")?.get("taskId")?.asString();
    if (task === undefined) return;
    this.#tasks.set(task, { id, client, onProgress: exchange.onProgress });
    const [oldest] = this.#tasks.keys();
    if (oldest !== undefined && this.#tasks.size > TASKS_KEPT) this.#tasks.delete(oldest);
  }

  notification(incoming: Incoming): void {
    const { channel, method, params, via } = incoming;
    if (method === "notifications/progress") return this.#progress(incoming);
    const stream =
      channel.era === "modern" ? (via ?? ownId(params?.get("_meta")?.get(META.subscriptionId))) : undefined;
    const listen = channel.calls.get(stream ?? 0);
    if (listen?.method === "subscriptions/listen") return listen.exchange.onNotification?.(method, params);
    // The rest of a subscription that has been replaced.
    if (stream !== undefined && !listen) return;
    if (this.#audience.hear(method, params)) return;
    const recipient = this.#recipients(incoming)?.find(({ onNotification }) => onNotification);
    if (!recipient)
      return this.#log.write("info", "a notification for no one client", `${method} ${params?.text ?? ""}`);
    if (method === "notifications/message" && !reachesLevel(params?.get("level")?.asString(), recipient.logLevel))
      return;
    recipient.onNotification?.(method, params);
  }

  async request(incoming: Incoming, signal: AbortSignal): Promise<Answer> {
    const { method, params } = incoming;
    if (method === "ping") return EMPTY_RESULT;
    if (method === "roots/list") {
      // Only the roots that are bound into the calls' context may ever reach the server.
      if (!this.#roots) return errorAnswer(ERROR.methodNotFound, "Roots are not forwarded to this server.");
      incoming.channel.rootsToldAt ??= performance.now();
      return { kind: "result", result: RawJson.of({ roots: this.#roots }) };
    }
    const recipients = this.#recipients(incoming);
    const recipient = recipients?.find(({ onRequest }) => onRequest);
    if (recipient?.onRequest) return recipient.onRequest(method, params, signal);
    if (recipients) {
      this.#log.write("info", "refused a request that no client was there to take", method);
      return errorAnswer(ERROR.methodNotFound, "No client is there to take this request.");
    }
    this.#log.write("warn", "refused a request that could be for any of several clients: set `isolation`", method);
    return errorAnswer(ERROR.internal, AMBIGUOUS);
  }

  #progress({ channel, params, via }: Incoming): void {
    const id = ownId(params?.get(META.progressToken));
    if (!params || id === undefined) return;
    const call = channel.calls.get(id);
    if (!call) [...this.#tasks.values()].find((task) => task.id === id)?.onProgress?.(params);
    else if (call.awaited && (via ?? id) === id) call.exchange.onProgress?.(params);
  }

  /** Those who may be given the message, best first. Undefined if it could belong to more than one client. */
  #recipients({ channel, method, params, via }: Incoming): Recipient[] | undefined {
    if (via !== undefined) {
      const call = channel.calls.get(via);
      return call?.awaited && call.client ? [call.exchange] : [];
    }
    const calls = [...channel.calls].filter((call) => call.client && call.sent);
    const related = method === "notifications/tasks/status" ? params : params?.get("_meta")?.get(META.relatedTask);
    const task = related?.get("taskId")?.asString();
    const owner = task === undefined ? undefined : this.#tasks.get(task)?.client;
    if (owner) {
      const about = calls.filter((call) => sameClient(call.client, owner) && taskOf(call) === task);
      // `tasks/result` stays open until the task ends, while a poll is over in a moment.
      about.sort((a, b) => Number(b.method === "tasks/result") - Number(a.method === "tasks/result"));
      return [...exchangesOf(about), ...this.#listenersOf(owner)];
    }
    if (this.#severalAgents) return undefined;
    const [oldest] = calls;
    if (!calls.every((call) => sameClient(call.client, oldest?.client))) return undefined;
    if (this.#severalClients) return oldest && exchangesOf(calls);
    return [...exchangesOf(calls), ...this.#listenersOf(this.#firstClient)];
  }

  #listenersOf(client: Client | undefined): Recipient[] {
    return [...this.#audience.members].filter((member) => sameClient(member.client, client)).map(recipientOf);
  }
}

function sameClient(a: Client | undefined, b: Client | undefined): boolean {
  return a?.agent === b?.agent && a?.session === b?.session;
}

function taskOf({ exchange }: Call): string | undefined {
  return RawJson.of(exchange.params.taskId ?? null).asString();
}

function exchangesOf(calls: readonly Call[]): Recipient[] {
  return calls.filter((call) => call.awaited).map((call) => call.exchange);
}

function recipientOf({ listener, logLevel }: Member): Recipient {
  return { onNotification: listener.onNotification, onRequest: listener.onRequest, logLevel };
}
