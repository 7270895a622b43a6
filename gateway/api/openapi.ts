import { z } from "zod";
import { CLIENT_INFO } from "../upstream/wire.ts";
import type { Route } from "./route.ts";

const WHO = {
  anyone: "anyone",
  member: "an approver or an agent",
  agent: "an agent",
  approver: "an approver",
  admin: "an admin",
};

const problem = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
});

export function openApiOf(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes)
    (paths[route.path.replace(/:(\w+)/, "{$1}")] ??= {})[route.method.toLowerCase()] = operationOf(route);
  return {
    openapi: "3.1.0",
    info: { title: "Onceover", version: CLIENT_INFO.version },
    servers: [{ url: "/api/v1" }],
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      schemas: { Problem: schemaOf(problem) },
    },
    paths,
  };
}

function operationOf({ method, path, who, summary, query, body, answers }: Route): object {
  const inPath = /:(\w+)/.exec(path)?.[1];
  const { properties = {}, required = [] } = query ? schemaOf(query) : {};
  const content =
    typeof answers === "string" ? { [answers]: {} } : { "application/json": { schema: schemaOf(answers) } };
  return {
    operationId: `${method.toLowerCase()}${path.replace(/:/, "by_").replace(/\W/g, "_")}`,
    summary,
    description: `For ${WHO[who]}.`,
    security: who === "anyone" ? [] : [{ bearer: [] }],
    parameters: [
      ...(inPath ? [{ name: inPath, in: "path", required: true, schema: { type: "string" } }] : []),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody: body && { content: { "application/json": { schema: schemaOf(body) } } },
    responses: {
      "2XX": { description: "Done.", content },
      default: {
        description: "A problem. Its `code` is stable.",
        content: { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } },
      },
    },
  };
}

function schemaOf(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  return { ...z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), $schema: undefined };
}
