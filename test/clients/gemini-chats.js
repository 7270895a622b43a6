import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The input of the last call of `tool` that ran or ended as `ending`, from Gemini CLI's saved chats. They have it as the hooks left it. */
export function savedInput(home, tool, ending = "success") {
  const folder = join(home, ".gemini/tmp");
  return readdirSync(folder, { recursive: true })
    .filter((path) => /chats\/.*\.jsonl$/.test(path))
    .flatMap((path) => readFileSync(join(folder, path), "utf8").trim().split("\n"))
    .flatMap((line) => JSON.parse(line).toolCalls ?? [])
    .findLast(({ name, status }) => name === tool && status === ending).args;
}
