/** `approvals watch`: each waiting call and each unknown outcome in turn, oldest first, decided with one key. */
import { setTimeout as sleep } from "node:timers/promises";
import type { ApprovalView, ExecutionView } from "../../../sdk/authority/views.ts";
import { isPassing, type ApiClient } from "../../../sdk/client/api-client.ts";
import { Forbidden, messageOf } from "../../../sdk/errors.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { colour, print, printable } from "../terminal.ts";
import { allowByKeys, offerFor } from "./allow.ts";
import { close, vote } from "./decide.ts";
import { nameOf, showCall } from "./describe.ts";
import { Keyboard } from "./keyboard.ts";
import { whereToApprove } from "./passkey.ts";
import { listRecords } from "./records.ts";
import { isRefusal, POLL, unlessRefused, whenChanged } from "./turn.ts";
import { reviewUnknown } from "./unknown.ts";

type Matter = ApprovalView | ExecutionView;

const FILTERS = { approval: { status: "pending" }, execution: { unresolved: "true" } };

export async function watch(options: RemoteOptions): Promise<void> {
  const api = await remoteApi(options);
  const me = await api.get<{ role: string; name: string }>("whoami");
  if (options.json || !process.stdin.isTTY || !process.stdout.isTTY) {
    for await (const call of waiting<ApprovalView>(api, ["approval"])) {
      print(options.json ? printable(JSON.stringify(call)) : showCall(call).text);
    }
    return;
  }
  if (me.role !== "approver") throw new Forbidden("wrong_role", "this is an agent's token, and only approvers decide");

  const keyboard = new Keyboard(["q"]);
  const idle = () => print(colour("dim", `Waiting for calls, as ${printable(me.name)}. Press q to quit.`));
  try {
    for await (const matter of waiting(api, ["approval", "execution"], keyboard.left, idle)) {
      if ("votes" in matter && matter.votes.some(({ approver }) => approver === me.name)) continue;
      const turn = "votes" in matter ? review(api, keyboard, matter) : reviewUnknown(api, keyboard, matter);
      print(`${await turn.catch((error: unknown) => notTaken(matter, error))}\n`);
    }
  } finally {
    keyboard.close();
  }
}

/** Each matter once for each time that it waits, as it stands when its turn comes. It outlasts a gateway's restart. */
async function* waiting<Item extends Matter>(
  api: ApiClient,
  kinds: readonly (keyof typeof FILTERS)[],
  stop?: AbortSignal,
  onIdle?: () => void,
): AsyncGenerator<Item> {
  let seen = new Set<string>();
  let state: "busy" | "idle" | "away" = "busy";
  do {
    try {
      const paths: string[] = [];
      for (const kind of kinds) {
        const { items } = await listRecords<Item>(api, kind, FILTERS[kind], Infinity);
        paths.push(...items.map(({ id }) => `${kind}s/${id}`).toReversed());
      }
      seen = new Set(paths.filter((path) => seen.has(path)));
      for (const path of paths.filter((each) => !seen.has(each))) {
        const matter = await api.get<Item>(path);
        if (stop?.aborted) return;
        if (!isOpen(matter)) continue;
        seen.add(path);
        yield matter;
        if (stop?.aborted) return;
        state = "busy";
      }
      if (state !== "idle") onIdle?.();
      state = "idle";
    } catch (error) {
      if (!isPassing(error)) throw error;
      if (state !== "away") process.stderr.write(`${printable(messageOf(error))}. Trying again.\n`);
      state = "away";
    }
  } while (await sleep(POLL, true, { signal: stop }).catch(() => false));
}

function isOpen(matter: Matter): boolean {
  return "votes" in matter ? matter.status === "pending" : matter.resolution === null;
}

/** Shows one call, and gives the line that says what became of it. */
async function review(api: ApiClient, keyboard: Keyboard, call: ApprovalView): Promise<string> {
  const shown = showCall(call);
  const offer = await unlessRefused(offerFor(api, call));
  print(`\n${shown.text}`);
  if (call.require_passkey) {
    const where = await whereToApprove(api, call).catch(() => "this call can be approved only in the console");
    print(colour("yellow", `Note: ${printable(where)}`));
  }
  const choices = Object.entries({
    ...(!call.require_passkey && { a: "[a]pprove" }),
    ...(offer && { l: "a[l]low calls like it" }),
    d: "[d]eny",
    s: "[s]kip",
  });
  const labels = [...choices.map(([, label]) => label), "[q]uit"].join("  ");
  const prompt = () => print(`${nameOf(call)}: ${colour("bold", labels)}`);
  const keys = choices.map(([key]) => key);

  for (;;) {
    const [key, decided] = await whenChanged<ApprovalView>(
      (signal) => api.get(`approvals/${call.id}?wait=25s`, signal),
      (now) => !isOpen(now),
      (cut) => keyboard.choose(keys, prompt, cut),
    );
    if (decided) return colour("yellow", `${nameOf(call)} ${printable(fateOf(decided))}.`);
    if (key === "a") return (await vote(api, call, shown)).line;
    if (key === "d") return (await close(api, call, "deny")).line;
    if (key !== "l" || !offer) return `Left ${nameOf(call)} waiting.`;
    const allowed = await allowByKeys(api, keyboard, call, shown, offer);
    if (allowed !== undefined) return allowed;
  }
}

function notTaken(matter: Matter, error: unknown): string {
  if (!isRefusal(error)) throw error;
  const verdict = isPassing(error) ? "Your answer may not have arrived" : "Your answer was not taken";
  return `${colour("red", verdict)} for ${nameOf(matter)}: ${printable(messageOf(error))}`;
}

function fateOf({ status, closed_by, votes, allowance_id }: ApprovalView): string {
  if (status === "expired") return "expired while it waited";
  if (status === "denied" || status === "revoked") return `was ${status} elsewhere, by ${closed_by ?? "the gateway"}`;
  if (allowance_id !== null) return "is covered by an allowance";
  return `was approved elsewhere, by ${votes.map(({ approver }) => approver).join(", ")}`;
}
