/** In place of a hosted model. For a real one, export any chat model that calls tools. */
import { randomUUID } from "node:crypto";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import { nextMove } from "./script.ts";

function turn(messages: BaseMessage[]): AIMessage {
  const last = messages.at(-1);
  const move = last?.type === "tool" ? nextMove("", last.text) : nextMove(last?.text ?? "", undefined);
  if ("say" in move) return new AIMessage(move.say);
  return new AIMessage({ content: "", tool_calls: [{ id: randomUUID(), name: move.tool, args: move.args }] });
}

export const model = fakeModel();
for (let turns = 0; turns < 10; turns++) model.respond(turn);
