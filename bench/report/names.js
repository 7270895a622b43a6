export const NAMES = {
  direct: "The HTTP upstream, directly",
  passThrough: "Fastify and undici pass-through",
  sdk1: "SDK 1.x proxy",
  sdk2: "SDK 2.x proxy",
  postgres: "Onceover, PostgreSQL",
  approved: "Onceover, PostgreSQL: ask, approve, execute",
  embedded: "Onceover, embedded",
  mcpProxy: "mcp-proxy, stdio",
  supergateway: "supergateway, stdio",
  postgresStdio: "Onceover, PostgreSQL, stdio",
  embeddedStdio: "Onceover, embedded, stdio",
};

export const whole = (value) => Math.round(value).toLocaleString("en");
