/** The five tools as clients see them. They hold no setting, so a change of settings leaves their digests alone. */
const text = { type: "string" };
const flag = { type: "boolean" };
const listOf = <Item>(items: Item) => ({ type: "array", items });
const object = <Properties extends object>(properties: Properties, optional: readonly string[] = []) => ({
  type: "object",
  properties,
  required: Object.keys(properties).filter((key) => !optional.includes(key)),
});
const input = <Properties extends object>(properties: Properties, optional: readonly string[] = []) => ({
  ...object(properties, optional),
  additionalProperties: false,
});

const database_id = { type: "string", description: "An id from list_databases." };
const sql = { type: "string", description: "One SELECT in the database's dialect, with no parameters." };
const dialect = { type: "string", enum: ["sqlite", "postgresql"] };
const errors = listOf(object({ code: text, message: text }));

const decision = {
  allowed: { ...flag, description: "Whether the statement passed every check. It may still fail as it runs." },
  database_touched: { ...flag, description: "Whether the statement ran." },
  errors,
  receipt_id: text,
};

const table = object(
  {
    schema: text,
    name: text,
    kind: { type: "string", enum: ["table", "view"] },
    columns: listOf(object({ name: text, type: text, nullable: flag })),
    primary_key: listOf(text),
    foreign_keys: listOf(
      object({ columns: listOf(text), schema: text, table: text, references: listOf(text) }, ["schema"]),
    ),
  },
  ["schema"],
);

export const TOOLS = [
  {
    name: "list_databases",
    title: "List databases",
    description: "Lists the databases that can be read, with the SQL dialect of each.",
    inputSchema: input({}),
    outputSchema: object({ databases: listOf(object({ id: text, dialect })) }),
  },
  {
    name: "inspect_schema",
    title: "Inspect a schema",
    description: "Lists the tables, views, columns and keys of a database. Statements may use only what it lists.",
    inputSchema: input({ database_id }),
    outputSchema: object({ dialect, tables: listOf(table), truncated: flag, errors }, ["dialect"]),
  },
  {
    name: "validate_sql",
    title: "Validate SQL",
    description: "Says whether a statement would be allowed, and if not, why. It does not run it.",
    inputSchema: input({ database_id, sql }),
    outputSchema: object(decision),
  },
  {
    name: "explain_sql",
    title: "Explain SQL",
    description: "Checks a statement and gives the database's plan for it. It does not run it.",
    inputSchema: input({ database_id, sql }),
    outputSchema: object({ ...decision, plan: listOf(text), truncated: flag }),
  },
  {
    name: "execute_readonly_sql",
    title: "Run read-only SQL",
    description:
      "Checks one SELECT and runs it under a deadline. If truncated is true, rows were left out: aggregate, filter " +
      "or select less. A number that a double cannot hold exactly comes as a string of its digits.",
    inputSchema: input(
      { database_id, sql, max_rows: { type: "integer", minimum: 1, description: "Lowers the server's cap on rows." } },
      ["max_rows"],
    ),
    outputSchema: object(
      {
        ...decision,
        columns: listOf(text),
        rows: listOf({ type: "array" }),
        truncated: flag,
        truncated_by: { type: "string", enum: ["max_rows", "max_bytes"] },
        latency_ms: { type: "number" },
      },
      ["truncated_by"],
    ),
  },
].map((tool) => ({
  ...tool,
  annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
}));
