/** In place of a hosted model. For a real one, export its name instead. */
import { randomUUID } from "node:crypto";
import type { AgentInputItem } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { nextMove } from "./script.ts";

function textOf(item: AgentInputItem | undefined): string | undefined {
  const content = item?.type === "function_call_result" ? item.output : item && "role" in item && item.content;
  if (!content) return undefined;
  return [content]
    .flat()
    .map((part) => (typeof part === "string" ? part : "text" in part ? part.text : ""))
    .join("\n");
}

const turn = modelResponder(({ request: { input } }) => {
  const [task = "", ...rest] = typeof input === "string" ? [input] : input.map(textOf);
  const move = nextMove(task, rest.at(-1));
  return ["say" in move ? assistantMessage(move.say) : functionCall(move.tool, move.args, { callId: randomUUID() })];
});

export const model = new ScriptedModel(Array.from({ length: 10 }, () => turn));
