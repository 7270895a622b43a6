/** Giving an allowance from a waiting call: with one more key in `watch`, or with `approvals allow`. */
import type { AllowanceView } from "../../../sdk/authority/allowance/view.ts";
import type { ApprovalView } from "../../../sdk/authority/views.ts";
import type { ApiClient } from "../../../sdk/client/api-client.ts";
import { codeOf, InvalidArguments, messageOf, OnceoverError } from "../../../sdk/errors.ts";
import type { NoteOptions } from "../options.ts";
import { remoteApi, type RemoteOptions } from "../remote.ts";
import { colour, print, printable, printJson } from "../terminal.ts";
import { confirm } from "./confirm.ts";
import { seenDigest } from "./decide.ts";
import { showCall, titleOf, type ShownCall } from "./describe.ts";
import type { Keyboard } from "./keyboard.ts";
import { findRecord, shortId } from "./records.ts";

export interface Offer {
  readonly suggested_when: string | null;
}

interface Wish {
  readonly when?: string | undefined;
  readonly for: string;
  readonly calls?: number | undefined;
  readonly note?: string | undefined;
}

type Given = AllowanceView & { readonly released: readonly string[] };

export interface AllowOptions extends RemoteOptions, NoteOptions, Omit<Wish, "note"> {
  readonly sameFolder?: boolean;
  readonly yes?: boolean;
}

export function offerFor(api: ApiClient, { id }: ApprovalView): Promise<Offer> {
  return api.get(`approvals/${id}/allow`);
}

export async function allowCalls(id: string, options: AllowOptions): Promise<void> {
  const api = await remoteApi(options);
  const call = await findRecord<ApprovalView>(api, "approval", id, { status: "pending" });
  const { suggested_when: suggested } = await offerFor(api, call);
  const when = options.sameFolder ? suggested : options.when;
  if (when === null) throw new InvalidArguments("this call names no path, so --same-folder cannot apply; use --when");
  const wish = { when, for: options.for, calls: options.calls, note: options.note };
  const shown = showCall(call);
  if (!(await confirm(shown.text, `${proposal(call, wish)}\nAllow that?`, options))) {
    throw new OnceoverError("not_confirmed", "not allowed; the call is still waiting");
  }
  const given = await give(api, call, shown, wish);
  if (options.json) printJson(given);
  else print(report(given, wish));
}

/** Lets the person set the terms, and gives the line that says what came of them. Undefined if they go back. */
export async function allowByKeys(
  api: ApiClient,
  keyboard: Keyboard,
  call: ApprovalView,
  shown: ShownCall,
  offer: Offer,
): Promise<string | undefined> {
  let wish: Wish = { when: offer.suggested_when ?? undefined, for: "1h" };
  for (;;) {
    const keys = colour("bold", "[y]es  [c]ondition  [t]ime  [n]umber of calls  [b]ack");
    const key = await keyboard.choose(["y", "c", "t", "n", "b"], () => print(`${proposal(call, wish)}\n${keys}`));
    if (key === undefined || key === "b") return undefined;
    if (key !== "y") wish = await edited(keyboard, key, wish);
    else {
      try {
        return report(await give(api, call, shown, wish), wish);
      } catch (error) {
        if (codeOf(error) !== "invalid_arguments" && codeOf(error) !== "invalid_request") throw error;
        print(`${colour("red", "Not allowed")}: ${printable(messageOf(error))}`);
      }
    }
  }
}

async function edited(keyboard: Keyboard, key: string, wish: Wish): Promise<Wish> {
  if (key === "c") {
    const when = await keyboard.line("Condition (empty for none): ", printable(wish.when ?? ""));
    return when === undefined ? wish : { ...wish, when: when || undefined };
  }
  if (key === "t") return { ...wish, for: (await keyboard.line("For how long (such as 30m or 8h): ")) || wish.for };
  const calls = await keyboard.line("How many calls (empty for no limit): ");
  if (calls === undefined) return wish;
  if (/^\d{0,9}$/.test(calls)) return { ...wish, calls: calls ? Number(calls) : undefined };
  print(colour("red", "That is not a whole number."));
  return wish;
}

function limitOf({ for: time, calls }: Wish): string {
  return calls === undefined ? `for ${time}` : `for ${time} or ${calls} call${calls === 1 ? "" : "s"}`;
}

function proposal(call: ApprovalView, wish: Wish): string {
  const { when } = wish;
  const which = when === undefined ? colour("yellow", "with any arguments") : `when ${printable(when)}`;
  return `${printable(`Let ${call.principal_id} call ${titleOf(call)} unasked, ${limitOf(wish)},`)} ${which}`;
}

function give(api: ApiClient, call: ApprovalView, shown: ShownCall, wish: Wish): Promise<Given> {
  return api.post(`approvals/${call.id}/allow`, { ...wish, intent_digest: seenDigest(shown) });
}

function report({ id, server, tool, principal_id, released }: Given, wish: Wish): string {
  const others = released.length > 1 ? ` It covers ${released.length - 1} more that waited.` : "";
  const what = printable(`${server}/${tool} for ${principal_id}`);
  const undo = colour("dim", `To end it sooner: onceover allowances revoke ${shortId(id)}`);
  return `${colour("green", "Allowed")} ${what}, ${printable(limitOf(wish))}.${others}\n${undo}`;
}
