/** `servers review`, `pin`, `promote` and `manifest`. */
import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { ApiClient } from "../../../sdk/client/api-client.ts";
import { NotFound } from "../../../sdk/errors.ts";
import type { ManifestView, PinView, ReviewView } from "../../api/pins.ts";
import { STILL_STARTING } from "../../upstream/health.ts";
import { colour, print, printable, printJson, table } from "../terminal.ts";
import { describeChange, recap, summarizeChange } from "./describe.ts";

const FEW_CHANGES = 3;
/** As long as the gateway waits for a server's `initialize`. */
const STARTING_MS = 60_000;

type Listed = ReviewView & { readonly state: string; readonly error: string | null };

/** One that is slow counts as down while its try goes on. One that has just become ready may not be recorded yet. */
const isStarting = ({ digest, state, error }: Listed): boolean =>
  digest === null && (state === "connecting" || state === "ready" || error === STILL_STARTING);

const pathOf = (name: string, rest: string): string => `servers/${encodeURIComponent(name)}/${rest}`;

/** The tenant's relayed servers, or the one named. */
export async function reviewsOf(api: ApiClient, name: string | undefined): Promise<Listed[]> {
  const { items } = await api.get<{ items: Listed[] }>("servers");
  const wanted = items.filter((item) => item.status !== "external" && (name === undefined || item.name === name));
  if (name !== undefined && wanted.length === 0)
    throw new NotFound(
      "unknown_server",
      `the gateway relays to no server named ${JSON.stringify(name)} for your tenant`,
    );
  return wanted;
}

/** The same, once none is still starting, as one that `npx` has to fetch is for a while. */
export async function startedReviewsOf(api: ApiClient, name: string | undefined, say = print): Promise<Listed[]> {
  const ends = performance.now() + STARTING_MS;
  let reviews = await reviewsOf(api, name);
  for (const one of reviews.filter(isStarting)) say(`Waiting for ${printable(one.name)} to start.`);
  while (reviews.some(isStarting) && performance.now() < ends) {
    await sleep(500);
    reviews = await reviewsOf(api, name);
  }
  return reviews;
}

export function pin(api: ApiClient, name: string, digest: string): Promise<ReviewView> {
  return api.post(pathOf(name, "pin"), { digest });
}

export function pinOf(api: ApiClient, name: string): Promise<PinView> {
  return api.get(pathOf(name, "pin"));
}

/** Shows each server that awaits review, and pins those that `accepts`. Gives the names of the ones left waiting. */
export async function walkThrough(
  api: ApiClient,
  reviews: readonly ReviewView[],
  accepts: (name: string) => Promise<boolean>,
  say: (line: string) => void = print,
): Promise<string[]> {
  const waiting: string[] = [];
  for (const { name, status, digest, changes } of reviews) {
    const heading = (words: string) => say(colour("bold", `${printable(name)} ${words}`));
    if (status === "pinned") {
      say(`${printable(name)} is as it was pinned.`);
    } else if (digest === null) {
      heading('has not answered yet, so there is nothing to review. "onceover servers" says why.');
      waiting.push(name);
    } else {
      heading(status === "unpinned" ? "is new. No agent sees any of it yet." : "has changed since it was pinned.");
      for (const change of changes) say(`\n${describeChange(change)}`);
      if (changes.length > FEW_CHANGES) say(`\n${recap(changes)}`);
      say("");
      if (await accepts(name)) {
        await pin(api, name, digest);
        say(`Pinned ${printable(name)}.`);
      } else {
        say(`To accept this: onceover servers pin ${printable(`${name} ${digest}`)}`);
        waiting.push(name);
      }
    }
  }
  return waiting;
}

/** No, unless a person at a terminal, who was shown the changes there, says yes. */
export async function askToPin(name: string): Promise<boolean> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) return false;
  const lines = createInterface({ input: process.stdin, output: process.stdout });
  const closed = new Promise<string>((done) => lines.once("close", () => done("")));
  const answer = await Promise.race([
    lines.question(`Pin ${printable(name)} as shown? [y/N] `).catch(() => ""),
    closed,
  ]);
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}

export async function promote(api: ApiClient, name: string, tool: string): Promise<ManifestView> {
  return api.post(pathOf(name, "promote"), { tool, digest: (await pinOf(api, name)).digest ?? "" });
}

export async function manifest(api: ApiClient, name: string | undefined, json: boolean): Promise<void> {
  const reviews = await reviewsOf(api, name);
  const items = await Promise.all(reviews.map((review) => api.get<ManifestView>(pathOf(review.name, "manifest"))));
  if (json) return printJson({ items });
  if (items.length === 0) print("The gateway relays to no server for your tenant.");
  for (const { name: server, status, tools, changes } of items) {
    const rows = tools.map(({ name: tool, withheld, decision, reasons, required_controls: controls, agents }) => {
      const lacking = agents.filter((agent) => agent.reasons.includes("grant_missing")).map((agent) => agent.name);
      const cells = [withheld ? ["awaits review", ...reasons] : reasons, controls, lacking];
      return [tool, decision, ...cells.map((words) => words.join(", ") || "-")];
    });
    print(colour("bold", `${printable(server)} (${status})`));
    print(table(["TOOL", "DECISION", "REASONS", "REQUIRES", "BLOCKED FOR LACK OF A GRANT"], rows));
    if (status === "changed") print(`\nSince the pin:\n${changes.map(summarizeChange).join("\n")}`);
    print();
  }
}
