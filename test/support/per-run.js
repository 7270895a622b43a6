/**
 * Things that are made at most once in a run, when first wanted. Vitest's main process makes and owns them, and its
 * workers ask it over loopback, so there is no lock to go stale when a worker dies.
 */
import { createServer } from "node:http";
import { outliving } from "./cleanup.js";
import { listen, request } from "./http.js";

const OWNER = "ONCEOVER_TEST_RUN_URL";
const made = new Map();

function makeOnce(make) {
  if (!made.has(make)) made.set(make, outliving(make));
  return made.get(make);
}

/** The string that `make` gave for this run. `make` must be listed in global-setup.js. */
export async function oncePerRun(make) {
  if (process.env[OWNER] === undefined) return makeOnce(make);
  const { status, text } = await request(`${process.env[OWNER]}/${make.name}`);
  if (status !== 200) throw new Error(text);
  return text;
}

export async function shareWithWorkers(makers) {
  async function answer(incoming, response) {
    try {
      const make = makers.find(({ name }) => incoming.url === `/${name}`);
      if (!make) throw new Error(`${incoming.url} is not listed in global-setup.js`);
      response.end(await makeOnce(make));
    } catch (error) {
      response.writeHead(500).end(error.message);
    }
  }
  const server = createServer((incoming, response) => void answer(incoming, response));
  process.env[OWNER] = (await listen(server)).url;
}
