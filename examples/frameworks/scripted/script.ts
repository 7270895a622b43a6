/** What stands in for a model's mind. Its task is a tool's name and JSON arguments, such as `mail__send {"to": "ann"}`. */
export type Move = { readonly tool: string; readonly args: Record<string, unknown> } | { readonly say: string };

/** It makes the call, resumes it when the gateway's answer says to, and otherwise reports the answer. */
export function nextMove(task: string, answer: string | undefined): Move {
  const [, tool = task, json = "{}"] =
    (answer ? /call (onceover__resume) with (\{.*?\})/.exec(answer) : /^(\S+) (.*)$/s.exec(task)) ?? [];
  if (answer && tool !== "onceover__resume") return { say: `The tool said: ${answer}` };
  return { tool, args: JSON.parse(json) as Record<string, unknown> };
}
