/** Sending a permitted call, and following it until it has ended or is back in its caller's hands. */
import { isOwed } from "../../sdk/authority/ending.ts";
import { allowRound, extend, park } from "../../sdk/authority/rounds.ts";
import { EMPTY_OBJECT, RawJson, writeJson } from "../../sdk/binding/raw-json.ts";
import { messageOf } from "../../sdk/errors.ts";
import type { Reply } from "../upstream/exchange.ts";
import { paramHeaders } from "../upstream/headers.ts";
import { conclude, recordLate } from "./conclude.ts";
import type { Flight } from "./flight.ts";
import { followTask, taskIn } from "./follow-task.ts";
import { gatherInputs, MAX_ROUNDS, needsInput } from "./inputs.ts";
import { track, type Relay } from "./relay.ts";
import type { Relayed } from "./relayed.ts";
import { isCurrent } from "./target.ts";
import { hasContract, muffled } from "./under-contract.ts";

export async function dispatch(relay: Relay, given: Flight): Promise<Relayed> {
  const { bound, manner } = given;
  const peer = muffled(bound.target.connection.server, bound.call.tool.name, given.peer);
  const first = { ...given, peer };
  const { execution } = first.permit;
  const release = bound.target.connection.hold();
  try {
    for (let flight = first; ;) {
      const reply = await send(relay, flight);
      const task = taskIn(reply, bound.target.catalog.era, taskParam(flight) !== undefined);
      if (task) return await runTask(relay, flight, task);
      if (!needsInput(reply, bound.target.catalog.era)) return await conclude(relay, flight, reply);

      // Bound roots are answered here, so that the caller cannot give others once it has been approved.
      if (manner.takesRounds && !bound.roots && !hasContract(bound)) {
        const parked = await park(relay.authority, bound.call, execution, flight.round, reply.result.text);
        if (!parked) return await conclude(relay, flight, { kind: "lost", cause: "the execution was given up" });
        return { kind: "input_required", executionId: execution.id, round: flight.round + 1, result: reply.result };
      }
      const next = await nextFlight(relay, flight, reply.result);
      if (typeof next === "string") return await conclude(relay, flight, { kind: "lost", cause: next });
      flight = next;
    }
  } catch (error) {
    // Bytes may have left, so no fault from here on can be a block, or leave the execution open.
    relay.log.error({ executionId: execution.id, agent: peer.agent.name, cause: messageOf(error) }, "relaying failed");
    return await conclude(relay, first, { kind: "lost", cause: "the gateway could not follow the call" });
  } finally {
    release();
  }
}

/** The only place that sends a `tools/call`. The request is built anew: nothing else of the caller's passes. */
async function send(relay: Relay, flight: Flight): Promise<Reply> {
  const { peer, bound, permit, inputs } = flight;
  const { connection, definition, catalog } = bound.target;
  const { execution, certificate, notAfter } = permit;
  const args = RawJson.trusted(permit.argumentsJson);
  const certified = connection.server.attachCertificate && RawJson.trusted(JSON.stringify(certificate));
  // Others may be waiting for the result of an approved or keyed call, so its first caller cannot abort it.
  const abortable = !isOwed(execution);
  const reply = await connection.request({
    method: "tools/call",
    params: { name: definition.name, arguments: args, task: taskParam(flight), ...inputs },
    meta: certified ? { ...peer.meta, "onceover/certificate": certified } : peer.meta,
    headers: catalog.era === "modern" ? paramHeaders(definition, args) : undefined,
    logLevel: peer.logLevel,
    maySend: () => !relay.authority.store.clock.mayHavePassed(notAfter) && isCurrent(bound.target),
    signal: abortable ? peer.signal : undefined,
    onLateAnswer: execution.repeatable ? undefined : (answer) => recordLate(relay, flight, answer),
    onProgress: peer.onProgress,
    onNotification: peer.onNotification,
    onRequest: peer.ask,
  });
  // An earlier round did reach the server.
  return reply.kind === "not_sent" && flight.round > 0 ? { kind: "lost", cause: reply.cause } : reply;
}

/** A caller that knows nothing of the old era's tasks can still call a tool that runs only as one. */
function taskParam({ manner, bound: { target } }: Flight): RawJson | undefined {
  if (target.catalog.era === "modern" || manner.task === null) return undefined;
  const support = target.definition.definition.get("execution")?.get("taskSupport")?.asString();
  return manner.task ?? (support === "required" ? EMPTY_OBJECT : undefined);
}

async function runTask(relay: Relay, flight: Flight, task: RawJson): Promise<Relayed> {
  if (!flight.manner.takesTasks) return conclude(relay, flight, await followTask(relay, flight, task));
  const running = relay.tasks.open(
    flight.peer.agent,
    flight.permit.execution,
    hasContract(flight.bound) ? EMPTY_OBJECT : task,
  );
  const ended = followTask(relay, flight, task, running).then((reply) => conclude(relay, flight, reply, running));
  void track(relay, ended).finally(() => running.end());
  return { kind: "task", executionId: flight.permit.execution.id };
}

/** Asks the caller what the upstream wants to know, and commits the next round. A text says why there is none. */
async function nextFlight(relay: Relay, flight: Flight, result: RawJson): Promise<Flight | string> {
  const { peer, bound, permit } = flight;
  const round = flight.round + 1;
  if (round > MAX_ROUNDS) return `the server asked for more than ${MAX_ROUNDS} rounds of input`;
  const { execution, argumentsJson } = permit;
  const { timeout } = bound.call.server;
  await extend(relay.authority, execution, flight.round, timeout);
  const inputs = await gatherInputs(result, peer, bound.roots, timeout);
  if (typeof inputs === "string") return inputs;
  const inputsJson = writeJson(inputs);
  const next = await allowRound(relay.authority, bound.call, { execution, number: round, argumentsJson, inputsJson });
  if (next?.kind === "allowed") return { ...flight, permit: next, round, inputs };
  return `its next round was refused (${next?.reasons.map(({ code }) => code).join(", ") ?? "it was given up"})`;
}
