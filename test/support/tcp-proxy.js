/** A loopback proxy that brings about network faults, between a gateway and its database or an upstream. */
import { connect, createServer } from "node:net";
import { listen } from "./http.js";

/**
 * `target` is a URL of any scheme, and the handle's `url` is the same URL by way of the proxy.
 *
 * - `cut()` resets the open connections. New ones work.
 * - `stall(direction?)` holds back bytes `"up"` (to the target), `"down"` or both ways, on open and new connections.
 * - `refuse()` resets the open connections and closes the port.
 * - `cutWhen(direction, matches)` resets the first connection that carries a chunk which `matches`, in its place.
 * - `restore()` ends all of these, and delivers what was held back.
 */
export async function startProxy(target) {
  const url = new URL(target);
  const destination = { host: url.hostname, port: Number(url.port) };
  const stalled = new Set();
  const sources = new Map();
  let trap;

  function relay(from, to, direction) {
    sources.set(from, direction);
    from.on("data", (chunk) => {
      if (trap?.direction === direction && trap.matches(chunk)) {
        trap = undefined;
        from.resetAndDestroy();
        to.resetAndDestroy();
      } else to.write(chunk);
    });
    from.on("error", () => to.destroy());
    from.on("close", () => {
      sources.delete(from);
      to.destroySoon();
    });
    if (stalled.has(direction)) from.pause();
  }

  const listener = await listen(
    createServer({ noDelay: true }, (near) => {
      const far = connect({ ...destination, noDelay: true });
      relay(near, far, "up");
      relay(far, near, "down");
    }),
  );
  url.host = `127.0.0.1:${listener.port}`;

  return {
    url: url.href,
    port: listener.port,
    cut: listener.cut,
    refuse: listener.stop,
    stall(direction) {
      for (const way of direction ? [direction] : ["up", "down"]) stalled.add(way);
      for (const [socket, way] of sources) if (stalled.has(way)) socket.pause();
    },
    cutWhen(direction, matches = () => true) {
      trap = { direction, matches };
    },
    async restore() {
      trap = undefined;
      stalled.clear();
      for (const socket of sources.keys()) socket.resume();
      await listener.start();
    },
  };
}
