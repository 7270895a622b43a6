/** Every message from a server passes through here before anything else reads, hashes, stores or relays it. */
import { RawJson } from "../../sdk/binding/raw-json.ts";
import type { RedactSettings, Secrets } from "../secrets/secrets.ts";
import type { Answer } from "./exchange.ts";
import type { Era } from "./wire.ts";

/** The same object when there is nothing to cut out. */
export function redacted(json: RawJson, secrets: Secrets, more: RedactSettings | undefined): RawJson {
  const text = secrets.redactJson(json.text, more);
  return text === json.text ? json : RawJson.trusted(text);
}

export function redactedAnswer(answer: Answer, era: Era, secrets: Secrets, more: RedactSettings | undefined): Answer {
  const given = answer.kind === "result" ? answer.result : answer.error;
  const clean = redacted(given, secrets, more);
  if (clean === given) return answer;
  if (answer.kind === "error") return { kind: "error", error: clean, redacted: true };
  // The server must get its own state back unchanged, or the next round would be another call. No client can read it.
  const asksForInput = era === "modern" && given.get("resultType")?.asString() === "input_required";
  const result = asksForInput ? clean.with({ requestState: given.get("requestState") }) : clean;
  return { kind: "result", result, redacted: true };
}
