/** Every method that is served. Nothing else is forwarded, so no unknown method is a way round the rules. */
import { messageOf, StoreUnavailable } from "../../sdk/errors.ts";
import { OWN_SERVER } from "../own/tools.ts";
import type { Answer } from "../upstream/exchange.ts";
import { EMPTY_RESULT } from "../upstream/message.ts";
import { ERROR, type Era } from "../upstream/wire.ts";
import { callTool } from "./call-tool.ts";
import { discover, initialize } from "./greeting.ts";
import { listLibrary } from "./library.ts";
import { listTools } from "./list-tools.ts";
import { callOwnTool, listOwnTools } from "./own-endpoint.ts";
import { complete, getPrompt, readResource } from "./reads.ts";
import type { McpRequest } from "./request.ts";
import { OWN_ERROR, RpcError } from "./rpc.ts";
import { listen, setLogLevel, subscribe, unsubscribe } from "./subscriptions.ts";
import { cancelTask, getTask, listTasks, taskResult, updateTask } from "./task-methods.ts";

type Handler = (request: McpRequest) => Answer | Promise<Answer>;

const BOTH: Record<string, Handler> = {
  "tools/call": (request) => (request.only === OWN_SERVER ? callOwnTool : callTool)(request),
  "tools/list": (request) => (request.only === OWN_SERVER ? listOwnTools : listTools)(request),
  "prompts/list": (request) => listLibrary(request, "prompts/list"),
  "prompts/get": getPrompt,
  "resources/list": (request) => listLibrary(request, "resources/list"),
  "resources/templates/list": (request) => listLibrary(request, "resources/templates/list"),
  "resources/read": readResource,
  "completion/complete": complete,
  "tasks/get": getTask,
  "tasks/cancel": cancelTask,
};

const METHODS: Record<Era, ReadonlyMap<string, Handler>> = {
  legacy: new Map(
    Object.entries({
      ...BOTH,
      initialize,
      ping: () => EMPTY_RESULT,
      "logging/setLevel": setLogLevel,
      "resources/subscribe": subscribe,
      "resources/unsubscribe": unsubscribe,
      "tasks/result": taskResult,
      "tasks/list": listTasks,
    }),
  ),
  modern: new Map(
    Object.entries({
      ...BOTH,
      "server/discover": discover,
      "subscriptions/listen": listen,
      "tasks/update": updateTask,
    }),
  ),
};

/** Never throws: a fault is an error for the client, with the detail left in the log. */
export async function serve(request: McpRequest): Promise<Answer> {
  const { era, method, relay } = request;
  try {
    const handler = METHODS[era].get(method);
    if (!handler) throw new RpcError(ERROR.methodNotFound, "Method not found");
    return await handler(request);
  } catch (error) {
    if (error instanceof RpcError) return error.answer;
    if (error instanceof StoreUnavailable)
      return new RpcError(OWN_ERROR.unavailable, "The database did not answer.").answer;
    relay.log.error(
      { method, cause: messageOf(error), stack: error instanceof Error ? error.stack : undefined },
      "a request failed",
    );
    return new RpcError(ERROR.internal, "Internal error").answer;
  }
}
