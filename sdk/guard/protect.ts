/**
 * Puts the check between an SDK server and its transport. There it covers every tool, those registered later too, and
 * sees the arguments before a tool's schema strips or fills in any. The types are structural, so no SDK is imported.
 */
import { ConfigError } from "../errors.ts";
import type { Admission } from "./check-call.ts";

/** The JSON-RPC error code of a refusal. `data.reason` says why. */
export const REFUSED = 4030;

/** A `Server` or an `McpServer` of the official SDK, 1.x or 2.x. */
export interface SdkServer {
  connect(transport: never): Promise<void>;
}

interface Protocol {
  readonly server?: Protocol;
  readonly transport?: Transport;
  connect(transport: Transport): Promise<void>;
}

interface Message {
  readonly id?: unknown;
  readonly method?: unknown;
}

interface Transport {
  start(): Promise<void>;
  send(message: unknown): Promise<void>;
  onmessage?: (message: Message, extra?: unknown) => void;
  onerror?: (error: unknown) => void;
}

type Check = (request: unknown) => Promise<Admission>;

export function protect(server: SdkServer, check: Check): void {
  const protocol = (server as Protocol).server ?? (server as Protocol);
  if (protocol.transport) throw new ConfigError("protect the server before it connects");
  const connect = protocol.connect.bind(protocol);
  protocol.connect = (transport) => {
    // An SDK server sets its handler, then starts the transport: no message can come between the two.
    const start = transport.start.bind(transport);
    transport.start = () => {
      intercept(transport, check);
      return start();
    };
    return connect(transport);
  };
}

function intercept(transport: Transport, check: Check): void {
  const deliver = transport.onmessage;
  if (!deliver) throw new ConfigError("this server cannot be protected: call the guard's check() yourself");

  async function admit(message: Message): Promise<boolean> {
    const admission = await check(message);
    if (admission.allowed || message.id === undefined) return admission.allowed;
    const { reason } = admission;
    // What failed inside the server is for its operator, and not for whoever calls.
    const isOurs = reason === "guard_unavailable";
    if (isOurs) transport.onerror?.(new Error(`a certificate could not be checked: ${admission.detail}`));
    const detail = isOurs ? "its certificate could not be checked" : admission.detail;
    const error = { code: REFUSED, message: `The server refused this call (${reason}): ${detail}`, data: { reason } };
    transport.send({ jsonrpc: "2.0", id: message.id, error }).catch((failure: unknown) => transport.onerror?.(failure));
    return false;
  }

  // Checks overlap, but messages keep their order, so that a cancellation does not overtake its call.
  let earlier: Promise<unknown> = Promise.resolve();
  transport.onmessage = (message, extra) => {
    earlier = Promise.all([message.method !== "tools/call" || admit(message), earlier])
      .then(([admitted]) => admitted && deliver(message, extra))
      .catch((failure: unknown) => transport.onerror?.(failure));
  };
}
