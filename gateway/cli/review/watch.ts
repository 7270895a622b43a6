/** `approvals watch`: each waiting call in turn, oldest first, decided with one key. */
import { setTimeout as sleep } from "node:timers/promises";
import type { ApprovalView } from "../../../sdk/authority/views.ts";
import type { ApiClient } from "../../../sdk/client/api-client.ts";
import { codeOf, Conflict, Forbidden, messageOf } from "../../../sdk/errors.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { colour, print, printable } from "../terminal.ts";
import { close, vote } from "./decide.ts";
import { nameOf, showCall } from "./describe.ts";
import { Keyboard } from "./keyboard.ts";
import { whereToApprove } from "./passkey.ts";
import { listRecords } from "./records.ts";

const POLL = 500;

export async function watch(options: RemoteOptions): Promise<void> {
  const api = await remoteApi(options);
  const me = await api.get<{ role: string; name: string }>("whoami");
  if (options.json || !process.stdin.isTTY || !process.stdout.isTTY) {
    for await (const call of waitingCalls(api)) {
      print(options.json ? printable(JSON.stringify(call)) : showCall(call).text);
    }
    return;
  }
  if (me.role !== "approver") throw new Forbidden("wrong_role", "this is an agent's token, and only approvers decide");

  const keyboard = new Keyboard(["q"]);
  const idle = () => print(colour("dim", `Waiting for calls, as ${printable(me.name)}. Press q to quit.`));
  try {
    for await (const call of waitingCalls(api, keyboard.left, idle)) {
      if (!call.votes.some(({ approver }) => approver === me.name)) print(`${await review(api, keyboard, call)}\n`);
    }
  } finally {
    keyboard.close();
  }
}

/** Each pending call once, as it stands when its turn comes. It outlasts a gateway's restart. */
async function* waitingCalls(api: ApiClient, stop?: AbortSignal, onIdle?: () => void): AsyncGenerator<ApprovalView> {
  let seen = new Set<string>();
  let state: "busy" | "idle" | "away" = "busy";
  do {
    try {
      const { items } = await listRecords<ApprovalView>(api, "approval", { status: "pending" }, Infinity);
      seen = new Set(items.map(({ id }) => id).filter((id) => seen.has(id)));
      for (const { id } of items.toReversed().filter((item) => !seen.has(item.id))) {
        const call = await api.get<ApprovalView>(`approvals/${id}`);
        if (stop?.aborted) return;
        seen.add(id);
        if (call.status !== "pending") continue;
        yield call;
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

/** Shows one call, and gives the line that says what became of it. */
async function review(api: ApiClient, keyboard: Keyboard, call: ApprovalView): Promise<string> {
  const shown = showCall(call);
  print(`\n${shown.text}`);
  if (call.require_passkey) {
    const where = await whereToApprove(api, call).catch(() => "this call can be approved only in the console");
    print(colour("yellow", `Note: ${printable(where)}`));
  }
  const [offer, keys] = call.require_passkey ? ["", ["d", "s"]] : ["[a]pprove  ", ["a", "d", "s"]];

  const over = new AbortController();
  const elsewhere = decidedElsewhere(api, call, over.signal).finally(() => over.abort());
  const prompt = () => print(`${nameOf(call)}: ${colour("bold", `${offer}[d]eny  [s]kip  [q]uit`)}`);
  const key = await keyboard.choose(keys, prompt, over.signal);
  over.abort();

  const decided = await elsewhere;
  if (decided) return colour("yellow", `${nameOf(call)} ${printable(fateOf(decided))}.`);
  try {
    if (key === "a") return (await vote(api, call, shown)).line;
    if (key === "d") return (await close(api, call, "deny")).line;
    return `Left ${nameOf(call)} waiting.`;
  } catch (error) {
    if (!(error instanceof Conflict || error instanceof Forbidden || isPassing(error))) throw error;
    const verdict = isPassing(error) ? "Your answer may not have arrived" : "Your answer was not taken";
    return `${colour("red", verdict)} for ${nameOf(call)}: ${printable(messageOf(error))}`;
  }
}

/** The approval once it is no longer pending. Undefined once `signal` fires. */
async function decidedElsewhere(
  api: ApiClient,
  call: ApprovalView,
  signal: AbortSignal,
): Promise<ApprovalView | undefined> {
  do {
    const now = await api.get<ApprovalView>(`approvals/${call.id}?wait=25s`, signal).catch(() => undefined);
    if (now && now.status !== "pending") return now;
  } while (await sleep(POLL, true, { signal }).catch(() => false));
  return undefined;
}

function fateOf({ status, closed_by, votes }: ApprovalView): string {
  if (status === "expired") return "expired while it waited";
  if (status === "denied" || status === "revoked") return `was ${status} elsewhere, by ${closed_by ?? "the gateway"}`;
  return `was approved elsewhere, by ${votes.map(({ approver }) => approver).join(", ")}`;
}

function isPassing(error: unknown): boolean {
  return codeOf(error) === "gateway_unreachable" || codeOf(error) === "store_unavailable";
}
