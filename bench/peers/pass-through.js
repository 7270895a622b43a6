/** The ceiling: Fastify in, undici out, and the bytes in between left unread. `node pass-through.js PORT UPSTREAM_URL` */
import { fastify } from "fastify";
import { Pool } from "undici";

const [port, url] = process.argv.slice(2);
const { origin, pathname: path } = new URL(url);
const pool = new Pool(origin);
const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };

const app = fastify({ bodyLimit: 16 * 1024 * 1024 });
app.removeAllContentTypeParsers();
app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
app.post("/mcp", async ({ body }, reply) => {
  // oxlint-disable-next-line typescript/await-thenable -- with an untyped body, it picks the overload that takes a callback
  const response = await pool.request({ method: "POST", path, headers, body });
  const answer = Buffer.from(await response.body.arrayBuffer());
  return reply.code(response.statusCode).type("application/json").send(answer);
});
await app.listen({ port: Number(port), host: "127.0.0.1" });
