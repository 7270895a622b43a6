/** Loaded before each gateway of the run. It does nothing until its parent says so. */
import { beforeStatement, interceptAnswer, skewClock } from "./saboteur.js";

let doomed;

skewClock(Number(process.env.FAULTS_SKEW));

beforeStatement((name, socket) => {
  if (name !== doomed) return;
  interceptAnswer(socket, ({ wroteRows, deliver }) => {
    if (!wroteRows || name !== doomed) return deliver();
    doomed = undefined;
    socket.resetAndDestroy();
    process.send({ lost: name });
  });
});

process.on("message", (order) => {
  if ("lose" in order) doomed = order.lose;
  if ("skew" in order) {
    skewClock(order.skew);
    process.send({ clock: Date.now() });
  }
});
