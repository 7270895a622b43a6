/** A request's state, as approvers are shown it. Nothing here is for an agent. */
import * as z from "zod";
import { pointerOf } from "../binding/json.ts";
import type { Kernel } from "../core/kernel.ts";
import { shownRequest } from "../features/shown-request.ts";
import { EFFECTS } from "../diff/tools.ts";
import { RawJson } from "../json/raw-json.ts";
import { stateJson, type BoundState } from "../policy/bound-state.ts";
import type { ApprovalRow } from "../store/rows.ts";
import { readOvertaken } from "./neighbours.ts";

const lookupView = z.object({
  name: z.string(),
  tool: z.string().nullable().describe("As server/tool. Null where the value is the caller's word."),
  arguments_json: z.string().nullable(),
  read_at: z.iso.datetime(),
  redacted: z.boolean().describe("Something was cut out of the value. The digest covers what was there."),
  diff: z.string().nullable().describe("The argument whose text would replace the value's."),
  effect: z.enum(EFFECTS).nullable().describe("Whose file tools act on the value."),
  chat: z.boolean().describe("Chat messages may show it."),
});

export const stateView = z.object({
  state_json: z.string().describe("For approvers: the exact text of the state that the request is tied to."),
  lookups: z.array(lookupView).describe("For approvers: where each value of the state came from."),
  previous_state_json: z.string().nullable().describe("That of the request which a change of state ended."),
  state_salt: z.string().nullable().describe("The salt of the certificates' state digest. Null after a redaction."),
});

export type StateView = z.infer<typeof stateView>;

export function shownState(state: BoundState, argumentsJson: string, undeclared: readonly string[] = []) {
  // One rule may cover several tools. An argument that this one does not take says nothing of its effect.
  const isText = (name: string) =>
    !undeclared.includes(pointerOf([name])) && RawJson.trusted(argumentsJson).get(name)?.asString() !== undefined;
  const lookups = state.bound.flatMap(({ key, ...lookup }) => {
    const reading = state.readings[key];
    if (!reading) return [];
    const { arguments_json, read_at, redacted = false } = reading;
    return [
      {
        ...lookup,
        diff: lookup.diff !== null && isText(lookup.diff) ? lookup.diff : null,
        effect: lookup.effect ?? null,
        arguments_json,
        read_at,
        redacted,
      },
    ];
  });
  return { state_json: stateJson(state), lookups };
}

/** Undefined for a request that is tied to no state, and once it is purged. */
export async function viewState(kernel: Kernel, approval: ApprovalRow): Promise<StateView | undefined> {
  const { state: digest } = approval.digests;
  const request = digest === undefined ? undefined : shownRequest(kernel, approval);
  if (digest === undefined || !request?.state) return undefined;
  const shown = shownState(request.state, request.arguments_json, request.undeclared_arguments);
  const overtaken = await readOvertaken(kernel.database, approval);
  // That state may have led to another rule, and so be for other people to read.
  const hasSameReaders = overtaken?.rule === approval.rule || !kernel.rulebook.policy.namesApprovers;
  const previous = overtaken && hasSameReaders ? shownRequest(kernel, overtaken)?.state : undefined;
  const isRedacted = shown.lookups.some(({ redacted }) => redacted);
  return {
    ...shown,
    previous_state_json: previous ? stateJson(previous) : null,
    state_salt: isRedacted ? null : kernel.keyring.blinder.stateSalt(approval.tenant_id, digest, approval.id),
  };
}
