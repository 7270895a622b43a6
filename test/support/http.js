/** Loopback servers and plain requests. */
import { once } from "node:events";
import { request as send } from "node:http";
import { createServer } from "node:net";
import { text as readText } from "node:stream/consumers";
import { onCleanup } from "./cleanup.js";

/**
 * Puts a TCP or HTTP server on a free loopback port. `cut()` drops its connections, `stop()` also closes the port, and
 * `start()` opens the same port again.
 */
export async function listen(server) {
  const sockets = new Set();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  let port = 0;

  async function start() {
    if (!server.listening) await once(server.listen(port, "127.0.0.1"), "listening");
    port = server.address().port;
  }
  function cut() {
    for (const socket of sockets) if (!socket.destroyed) socket.resetAndDestroy();
  }
  async function stop() {
    if (!server.listening) return;
    const closed = once(server.close(), "close");
    cut();
    await closed;
  }

  await start();
  onCleanup(stop);
  return { port, url: `http://127.0.0.1:${port}`, start, stop, cut };
}

/** A loopback port on which nothing listens. */
export async function freePort() {
  const { port, stop } = await listen(createServer());
  await stop();
  return port;
}

/**
 * One request on a connection of its own, never sent again or redirected. Unlike `fetch`, it sends any header, `Host`
 * too; one set to `undefined` is left out. Gives `{ status, headers, text }`, and `body` if the answer is JSON.
 */
export async function request(url, { method = "GET", headers = {}, body, signal } = {}) {
  const named = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  const sent = Object.fromEntries([...named].filter(([, value]) => value !== undefined));
  const response = await new Promise((resolve, reject) => {
    send(url, { method, headers: { connection: "keep-alive", ...sent }, signal, agent: false }, resolve)
      .on("error", reject)
      .end(body);
  });
  const text = await readText(response);
  const isJson = text !== "" && /^application\/([\w.-]+\+)?json\b/.test(response.headers["content-type"] ?? "");
  return { status: response.statusCode, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
}
