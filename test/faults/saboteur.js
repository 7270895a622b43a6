/**
 * Faults that have to be brought about inside a gateway's process, by a module that Node loads before it. They act
 * below the product: on `Date`, and on the database driver's socket.
 */
import pg from "pg";

const RealDate = Date;
let skew = 0;

/** Puts the wall clock this many milliseconds off, in one step. */
export function skewClock(milliseconds) {
  skew = milliseconds;
  if (Date !== RealDate) return;
  const now = () => RealDate.now() + skew;
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
    get: (target, key) => (key === "now" ? now : target[key]),
  });
}

/** Calls `listener(name, socket)` just before each named statement is written. A plain form goes by its full one's name. */
export function beforeStatement(listener) {
  const query = Reflect.get(pg.Client.prototype, "query");
  pg.Client.prototype.query = function (config, ...rest) {
    if (config?.name) listener(config.name.replace(/_plain$/, ""), this.connection.stream);
    return query.call(this, config, ...rest);
  };
}

/** ReadyForQuery, outside a transaction: whatever the statement did is committed. */
const READY = Buffer.from("Z\0\0\0\x05I", "latin1");

/** Holds the database's next answer back from the driver until it is whole. `deliver` hands it over after all. */
export function interceptAnswer(socket, onAnswer) {
  const readers = socket.listeners("data");
  let answer = Buffer.alloc(0);
  socket.removeAllListeners("data").on("data", function collect(chunk) {
    answer = Buffer.concat([answer, chunk]);
    if (!answer.subarray(-READY.length).equals(READY)) return;
    socket.off("data", collect);
    const deliver = () => {
      for (const reader of readers) socket.on("data", reader);
      socket.emit("data", answer);
    };
    onAnswer({ wroteRows: /(SELECT|INSERT 0|UPDATE) [1-9]\d*\0/.test(answer.toString("latin1")), deliver });
  });
}
