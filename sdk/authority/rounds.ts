/** Executions that take more than one request: rounds of `input_required`, and tasks. */
import type { JsonObject } from "../binding/json.ts";
import { readJson } from "../binding/read-json.ts";
import { InvalidArguments, StoreUnavailable } from "../errors.ts";
import { inputsDigest } from "../evidence/call.ts";
import { sha256 } from "../keys/sha256.ts";
import { saveInterim, startRound } from "../store/continue-execution.ts";
import type { ExecutionRecord } from "../store/read-executions.ts";
import type { Execution } from "../store/rows.ts";
import { readStop } from "../store/stops.ts";
import { gatewayDeadline, nowUnderLease, signAllow } from "./allow.ts";
import type { Authority } from "./authority.ts";
import { block } from "./block.ts";
import type { Call } from "./call.ts";
import type { Allowed, Stopped } from "./decision.ts";
import { labelOf } from "./ending.ts";
import * as why from "./reasons.ts";
import { rule } from "./ruling.ts";

/** Leaves an execution waiting for its caller's input, which any gateway may then send. `json` is the upstream's request. */
export async function park(
  authority: Authority,
  call: Call,
  execution: Execution,
  round: number,
  json: string,
): Promise<boolean> {
  const { store, keyring } = authority;
  const interim = keyring.vault.seal(labelOf("interim", execution), json);
  const deadline = new Date(store.clock.now() + call.server.timeout);
  const parked = await saveInterim(store.database, { id: execution.id, round, interim, gatewayId: null, deadline });
  store.executions.wake(execution.id);
  return parked;
}

/** What `park` was given, while the execution is still waiting for that input. */
export function parkedRequest(authority: Authority, execution: ExecutionRecord): string | undefined {
  return authority.keyring.vault.open(labelOf("interim", execution), execution.interim);
}

/** Gives an execution that this gateway still follows more time than the server's `timeout`. */
export async function extend(
  authority: Authority,
  { id }: Execution,
  round: number,
  milliseconds: number,
): Promise<void> {
  const { store, gatewayId, lease } = authority;
  const deadline = new Date(store.clock.now() + milliseconds + lease);
  await saveInterim(store.database, { id, round, interim: null, gatewayId, deadline });
}

export interface Round {
  readonly execution: Execution;
  /** 1 for the first request after the call itself. */
  readonly number: number;
  /** The text that the execution's first request carried. */
  readonly argumentsJson: string;
  /** A JSON object of the `inputResponses` and `requestState` that will be sent. */
  readonly inputsJson: string;
}

/** Permits one further request of an execution, and certifies its inputs. Undefined if that round was already taken. */
export async function allowRound(
  authority: Authority,
  call: Call,
  round: Round,
): Promise<Allowed | Stopped | undefined> {
  const { execution, number, argumentsJson } = round;
  const { verdict, policy } = rule(authority, call.columns, call.args, call.tool.annotations, call.actsFor);
  const reasons = [
    ...(call.objections ?? []),
    ...why.mismatches(execution.digests, call.columns.digests),
    ...why.policyReasons(verdict),
  ];
  if (reasons.length > 0) return block(authority, call, reasons, { policy, obstacle: execution.id });
  try {
    const inputs = readJson(round.inputsJson, authority.rulebook.nesting) as JsonObject;
    const basis = { policy, round: { number, inputs_digest: inputsDigest(inputs, sha256) } };
    const now = await nowUnderLease(authority);
    const { signed, notAfter } = signAllow(authority, execution, now, execution.id, execution.approval_id, basis);
    const deadline = new Date(gatewayDeadline(authority, call));
    const row = { ...signed, id: execution.id, round: number, gatewayId: authority.gatewayId, deadline };
    if (!(await startRound(authority.store.database, row))) {
      const stop = await readStop(authority.store.database, execution);
      return stop ? await block(authority, call, [why.stopped(stop)], { policy, obstacle: execution.id }) : undefined;
    }
    return { kind: "allowed", execution, argumentsJson, certificate: signed.certificate, notAfter };
  } catch (error) {
    if (error instanceof InvalidArguments) {
      return block(authority, call, [{ code: "invalid_arguments", message: `inputs: ${error.message}` }], { policy });
    }
    if (!(error instanceof StoreUnavailable)) throw error;
    return block(authority, call, [why.STORE_UNAVAILABLE], { policy, unrecorded: true });
  }
}
