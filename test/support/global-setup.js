/** Vitest runs this once. It starts nothing costly until a test asks, so a run of pure tests stays quick. */
import { cleanUp } from "./cleanup.js";
import { buildTemplate } from "./embedded.js";
import { shareWithWorkers } from "./per-run.js";
import { sharedPostgresUrl } from "./postgres-server.js";

export default async function setup() {
  await shareWithWorkers([sharedPostgresUrl, buildTemplate]);
  return () => cleanUp();
}
