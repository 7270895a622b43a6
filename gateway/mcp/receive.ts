/** The messages of one POST, whichever transport carried it. A batch is its messages one by one, with no short cut. */
import type { IncomingHttpHeaders } from "node:http";
import { EMPTY_OBJECT } from "../../sdk/binding/raw-json.ts";
import { Cancellation, type Signal } from "../../sdk/signal.ts";
import type { Answer } from "../upstream/exchange.ts";
import { ERROR, META, type Era } from "../upstream/wire.ts";
import type { Conversations } from "./conversations.ts";
import type { Endpoint } from "./endpoint.ts";
import { serve } from "./methods.ts";
import { eraOf } from "./modern.ts";
import type { Outlet } from "./outlet.ts";
import { Refusal, responseText, type Incoming, type RpcRequest } from "./rpc.ts";
import type { Session } from "./session.ts";

export interface Post {
  readonly endpoint: Endpoint;
  readonly headers: IncomingHttpHeaders;
  readonly session: Session | undefined;
  readonly conversations: Conversations;
  /** Where answers go: the POST's own response, or the session's stream on the old SSE transport. */
  readonly outlet: Outlet;
}

export interface Response {
  readonly text: string;
  readonly status: number;
}

/** Undefined where no response is due: to a notification, to a response, or to a request that was cancelled. */
export function receive(post: Post, message: Incoming): Promise<Response | undefined> {
  if (message.kind === "request") return respond(post, message);
  const { session } = post;
  if (message.kind === "response") {
    session?.takeAnswer(message.id, message.answer);
  } else if (message.method === "notifications/cancelled") {
    const id = message.params.get("requestId");
    if (id) session?.cancel(id);
  } else if (session && message.method === "notifications/roots/list_changed") {
    session.forgetRoots();
    if (session.stream?.closed === false) followOn(session, session.stream);
  }
  return Promise.resolve(undefined);
}

/** Makes `stream` the one on which the session hears what belongs to no request. */
export function followOn(session: Session, stream: Outlet): void {
  session.stream = stream;
  const { id, endpoint, capabilities, logLevel } = session;
  const roots = (): ReturnType<Session["roots"]> => session.roots((json) => session.stream?.send(json) ?? false);
  void session.interests.follow({ agent: endpoint.agent, session: id, capabilities, logLevel, roots });
}

async function respond(post: Post, message: RpcRequest): Promise<Response | undefined> {
  const { endpoint, headers, outlet, conversations } = post;
  const { relay, agent, only } = endpoint;
  const { id, method, params } = message;
  let era: Era;
  try {
    era = eraOf(message, headers, outlet !== post.session?.stream);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { text: responseText(id, error.answer), status: error.status };
  }
  const meta = params.get("_meta") ?? EMPTY_OBJECT;
  const session = era === "legacy" ? post.session : undefined;
  const capabilities = (era === "modern" ? meta.get(META.clientCapabilities) : session?.capabilities) ?? EMPTY_OBJECT;
  const send = (json: string): boolean => outlet.send(json);
  const work = (signal: Signal): Promise<Answer> =>
    serve({
      id,
      method,
      params,
      meta,
      headers,
      era,
      capabilities,
      session,
      conversations,
      send,
      signal,
      relay,
      agent,
      only,
    });

  const answer = await cancellable(post.session, outlet, message, work);
  return answer && { text: responseText(id, answer), status: era === "modern" ? statusOf(answer) : 200 };
}

/** Undefined as soon as the client cancels or leaves. The work itself decides whether to stop. */
function cancellable(
  session: Session | undefined,
  outlet: Outlet,
  { id }: RpcRequest,
  work: (signal: Signal) => Promise<Answer>,
): Promise<Answer | undefined> {
  return new Promise((resolve) => {
    const signal = new Cancellation();
    const settle = (answer: Answer | undefined): void => {
      leaving.delete(cancel);
      underWay?.();
      resolve(answer);
    };
    const cancel = (): void => {
      settle(undefined);
      signal.abort();
    };
    const { leaving } = outlet;
    const underWay = session?.begin(id, cancel);
    leaving.add(cancel);
    if (outlet.left) cancel();
    void work(signal).then(settle);
  });
}

const STATUSES = new Map<number | undefined, number>([
  [ERROR.methodNotFound, 404],
  [ERROR.headerMismatch, 400],
  [ERROR.missingCapability, 400],
  [ERROR.unsupportedVersion, 400],
]);

function statusOf(answer: Answer): number {
  return answer.kind === "error" ? (STATUSES.get(answer.error.get("code")?.asNumber()) ?? 200) : 200;
}
