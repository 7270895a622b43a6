/** The gateway's own tools. Each only reads: none signs, approves, installs or runs anything. */
import { z } from "zod";
import { RawJson, type Writable } from "../../sdk/binding/raw-json.ts";
import { OnceoverError } from "../../sdk/errors.ts";
import { decideExport } from "../../sdk/export/decide.ts";
import { describeProblem, parseAt, type Problem } from "../../sdk/policy/problems.ts";

export interface OwnTool<Context, Args = unknown> {
  readonly name: string;
  readonly description: string;
  readonly input: z.ZodType<Args>;
  /** `raw` is the arguments with their numbers as they were written. */
  read(context: Context, args: Args, raw: RawJson): Writable | Promise<Writable>;
}

export function ownTool<Context, Args>(tool: OwnTool<Context, Args>): OwnTool<Context> {
  return tool;
}

/** They meet the boundary that any server's tools do, as tools with no effects, for an agent with no grants. */
function exported<Context>(tools: readonly OwnTool<Context>[]): OwnTool<Context>[] {
  return tools.filter(({ name }) => decideExport({ name, readOnly: true, effects: [] }).decision === "exportable");
}

export function definitionsOf<Context>(tools: readonly OwnTool<Context>[]): RawJson[] {
  const annotations = { readOnlyHint: true, openWorldHint: false };
  return exported(tools).map(({ name, description, input }) =>
    RawJson.trusted(
      JSON.stringify({ name, description, inputSchema: z.toJSONSchema(input, { io: "input" }), annotations }),
    ),
  );
}

/** The tool's result. Undefined if there is no such tool. */
export async function runOwnTool<Context>(
  tools: readonly OwnTool<Context>[],
  context: Context,
  name: string,
  raw: RawJson,
): Promise<Record<string, Writable> | undefined> {
  const tool = exported(tools).find((each) => each.name === name);
  if (!tool) return undefined;
  const failure = (text: string) => ({ content: [{ type: "text", text }], isError: true });
  const problems: Problem[] = [];
  const args = parseAt(tool.input, raw.rounded(), [], problems);
  if (raw.repeatsKey) return failure("invalid_arguments: a key is repeated");
  if (problems.length > 0)
    return failure(`invalid_arguments: ${problems.slice(0, 10).map(describeProblem).join("; ")}`);
  try {
    const structuredContent = RawJson.of(await tool.read(context, args, raw));
    return { content: [{ type: "text", text: structuredContent.text }], structuredContent };
  } catch (error) {
    if (!(error instanceof OnceoverError)) throw error;
    return failure(
      `${error.code}: ${error.code === "store_unavailable" ? "the database did not answer" : error.message}`,
    );
  }
}
