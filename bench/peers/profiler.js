/** Preloaded into a gateway. One SIGUSR2 starts a processor profile, and the next writes it to the file PROFILE. */
import { renameSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector";

const session = new Session();
let running = false;
session.connect();
session.post("Profiler.enable");

process.on("SIGUSR2", () => {
  running = !running;
  if (running) return session.post("Profiler.start");
  session.post("Profiler.stop", (_error, { profile }) => {
    writeFileSync(`${process.env.PROFILE}.new`, JSON.stringify(profile));
    renameSync(`${process.env.PROFILE}.new`, process.env.PROFILE);
  });
});
