/** `onceover hook`: one event in, one answer out. Most clients run the tool if a hook fails, so every failure is a denial. */
import { parseArgs } from "node:util";
import { resultDigest } from "../../../sdk/binding/digests.ts";
import { ConfigError, messageOf } from "../../../sdk/errors.ts";
import { writeJson, type Writable } from "../../../sdk/json/raw-json.ts";
import { sha256 } from "../../../sdk/keys/sha256.ts";
import type { DiskAnswer, DiskQuestion } from "../../../sdk/policy/reported-disk.ts";
import type { HookAnswer } from "../../api/hooks.ts";
import { DIALECTS, readEvent, type ToolEvent } from "./clients.ts";
import { requireNoTerminal } from "./codex-terminal.ts";
import { answer, diskAt, startOf } from "./disk.ts";
import { stateOf } from "./edited-files.ts";
import { findGateway, post, type Gateway } from "./gateway.ts";
import { prepareTicket, removeTicket, withoutTicket } from "./gemini-tickets.ts";
import { CLIENT_NAMES, TIMEOUTS, type ClientName } from "./names.ts";
import { goesToGateway } from "./own-tools.ts";
import { Receipts } from "./receipts.ts";

/** One answer about the disk can lead to the next question, as a glob does to its files. */
const MAX_ROUNDS = 12;
/** Milliseconds. The tool has run by then, and the model is waiting. */
const REPORT_WITHIN = 5000;
const OUTCOMES = { succeeded: "SUCCEEDED", failed: "FAILED", interrupted: "OUTCOME_UNKNOWN" } as const;

interface Run {
  readonly client: ClientName;
  readonly server: string;
  readonly gateway: Gateway;
  readonly event: ToolEvent;
  /** Milliseconds from the start of the process. */
  readonly holdUntil: number;
}

const sinceStart = () => process.uptime() * 1000;

/** Ends the process. */
export function hook(words: readonly string[]): void {
  // Until the event is known, status 2 is the one refusal that all clients heed.
  let fail = (error: unknown) => end(process.stderr, blockedBy(error), 2);
  process.on("uncaughtException", (error) => fail(error));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => fail(new Error(`it got ${signal}`)));

  const run = async () => {
    const { client, timeout, values } = readOptions(words);
    const margin = Math.min(5000, timeout / 4);
    const giveUp = () => fail(new Error("the gateway did not answer in time"));
    setTimeout(giveUp, timeout - margin - sinceStart());
    const chunks: Buffer[] = [];
    await new Promise((resolve) => process.stdin.on("data", (chunk: Buffer) => chunks.push(chunk)).on("end", resolve));
    const event = readEvent(client, Buffer.concat(chunks).toString());
    const dialect = DIALECTS[client];
    const say = (said: Writable | undefined) => end(process.stdout, said ? inAscii(writeJson(said)) : "", 0);
    if (event.phase === "before") {
      fail = (error) => say(dialect.deny(blockedBy(error)));
    } else {
      // A refusal now would only hide the result from the model.
      fail = (error) => end(process.stderr, `Onceover could not record how this call ended: ${messageOf(error)}`, 0);
      setTimeout(giveUp, REPORT_WITHIN);
      if (client === "gemini") removeTicket(event.tool, event.raw.get("tool_input"));
    }

    const gateway = findGateway(values.url, values["token-file"]);
    const given = { client, server: values.server ?? client, gateway, event, holdUntil: timeout - 2 * margin };
    const isGoverned = await goesToGateway(client, event, gateway.url);
    if (event.phase !== "before") {
      if (!isGoverned) await report(given, OUTCOMES[event.phase]);
      return say(undefined);
    }
    say(isGoverned ? dialect.allow : await decide(given));
  };
  run().catch((error: unknown) => fail(error));
}

function readOptions(args: readonly string[]) {
  const text = { type: "string" } as const;
  const options = { url: text, "token-file": text, server: text, timeout: text };
  const { values, positionals } = parseArgs({ args: [...args], options, allowPositionals: true });
  const client = CLIENT_NAMES.find((name) => name === positionals.join(" "));
  if (!client) throw new ConfigError(`name one client of ${CLIENT_NAMES.join(", ")}`);
  const seconds = Number(values.timeout ?? TIMEOUTS[client]);
  if (!(seconds >= 1 && seconds <= 86_400)) throw new ConfigError("--timeout must be from 1 to 86400 seconds");
  return { client, timeout: seconds * 1000, values };
}

function blockedBy(error: unknown): string {
  return `ONCEOVER BLOCKED: This call has not run, because Onceover could not check it: ${messageOf(error)}. Tell the user.`;
}

/** Gemini CLI decodes each chunk of an answer alone, which would spoil a character that lies across two. */
function inAscii(json: string): string {
  return json.replace(/[^\0-\x7F]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

let hasAnswered = false;

/** Only the first answer counts: two would be no JSON, which a client takes for consent. */
function end(stream: NodeJS.WriteStream, text: string, status: number): void {
  if (hasAnswered) return;
  hasAnswered = true;
  stream.write(text && `${text}\n`, (error) => process.exit(error ? 2 : status));
}

/** What to tell the client. It is a denial unless the gateway has committed an ALLOW. */
async function decide({ client, server, gateway, event, holdUntil }: Run): Promise<Writable | undefined> {
  const { tool, input } = event;
  const dialect = DIALECTS[client];
  const receipts = new Receipts(server, event);
  if (client === "codex" && tool === "Bash") requireNoTerminal();
  const prepared = client === "gemini" ? prepareTicket(event) : undefined;
  const questions = new Set<string>();
  let approvalId: string | undefined;
  for (;;) {
    // After a wait, nothing that was read before it is used.
    const disk = diskAt(event.cwd, startOf(client));
    const answers: Record<string, DiskAnswer> = {};
    for (let round = 1; ; round++) {
      for (const question of questions) answers[question] ??= answer(disk, JSON.parse(question) as DiskQuestion);
      // This runs while the gateway decides: the second post is mostly the last, and the slowest.
      if (round === 2 && prepared) setImmediate(prepared.warmUp);
      const reply = (await post(gateway, "/hooks/call", {
        server,
        tool,
        arguments: input,
        state: stateOf(client, event),
        attributes: { cwd: disk.cwd, project: disk.project },
        disk: answers,
        answers_more: round < MAX_ROUNDS,
        approval_id: approvalId,
        ticket: prepared?.order,
        waited_ms: sinceStart(),
        time_left_ms: holdUntil - sinceStart(),
      })) as HookAnswer;
      if (reply.status === "allowed") {
        const ticket = prepared?.issue(reply);
        receipts.keep(reply.execution_id, ticket ? withoutTicket(tool, input.with(ticket)) : input);
        if (ticket) return { hookSpecificOutput: { tool_input: event.raw.get("tool_input")?.with(ticket) } };
        // Nobody has judged an observed call, so the client still asks its own question.
        return reply.observed ? dialect.pass : dialect.allow;
      }
      if (reply.status === "denied") return dialect.deny(String(reply.message));
      if (reply.status === "waiting") {
        approvalId = reply.approval_id;
        break;
      }
      if (reply.status !== "need" || round === MAX_ROUNDS) throw new Error("the gateway gave no decision");
      for (const question of reply.questions) questions.add(question);
    }
  }
}

async function report({ server, gateway, event }: Run, outcome: string): Promise<void> {
  // Some clients also report a call that was denied as having failed.
  const mayNotHaveRun = event.phase !== "succeeded";
  const receipt = new Receipts(server, event).take(event.input, mayNotHaveRun && event.id === "");
  if (receipt) {
    const result_digest = event.result && resultDigest(event.result.text, sha256);
    await post(gateway, `/executions/${receipt.executionId}/outcome`, {
      outcome,
      result_digest,
      differed: receipt.differed,
    });
  } else if (!mayNotHaveRun) {
    await post(gateway, "/hooks/unchecked", { server, tool: event.tool.slice(0, 256) });
  }
}
