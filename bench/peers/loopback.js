/** Preloaded into a program that has no setting for it, so that it listens on loopback and nowhere else. */
import { Server } from "node:net";

Server.prototype.listen = new Proxy(Reflect.get(Server.prototype, "listen"), {
  apply: (listen, server, [port, ...rest]) =>
    Reflect.apply(listen, server, [port, "127.0.0.1", ...rest.filter((each) => typeof each === "function")]),
});
