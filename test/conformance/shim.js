/** The suite cannot send a token, so it reaches the gateway through this proxy, which adds one. */
import { createServer, request as send } from "node:http";
import { pipeline } from "node:stream";
import { listen } from "../support/http.js";

/**
 * `Host` and `Origin` are changed only where they name the shim, so a foreign one is still the gateway's to refuse.
 * `refusals` lists each tool result that the gateway wrote in place of the server's, with the time of its request.
 */
export async function startShim(targetUrl, token) {
  const target = new URL(targetUrl);
  const refusals = [];

  const { url } = await listen(
    createServer({ keepAliveTimeout: 0 }, (request, response) => {
      const at = Date.now();
      const headers = { ...request.headers, authorization: `Bearer ${token}` };
      if (`http://${headers.host}` === url) headers.host = target.host;
      if (headers.origin === url) headers.origin = target.origin;

      const onward = send(new URL(request.url, target), { method: request.method, headers, agent: false }, (answer) => {
        let text = "";
        response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
        answer.setEncoding("utf8").on("data", function watch(chunk) {
          const refusal = /"text":\s*"(ONCEOVER [A-Z_]+[^"]*)/.exec((text += chunk));
          if (!refusal) return;
          refusals.push({ at, text: refusal[1] });
          answer.off("data", watch);
        });
        pipeline(answer, response, () => {});
      });
      onward.on("error", () => response.destroy());
      response.on("close", () => onward.destroy());
      request.pipe(onward);
    }),
  );
  return { url: `${url}${target.pathname}`, refusals };
}
