/** The people's front door, under `/console`. */
import { timingSafeEqual } from "node:crypto";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { messageOf } from "../../sdk/errors.ts";
import { sha256 } from "../../sdk/keys/sha256.ts";
import { describeProblem, parseAt, type Problem as Flaw } from "../../sdk/policy/problems.ts";
import { Problem, problemOf } from "../api/problem.ts";
import { endPassesOnReload } from "../auth/passes.ts";
import type { Relay } from "../relay/relay.ts";
import { linkTo, page, type Answer, type Arrival, type Page } from "./page.ts";
import { PAGES } from "./pages.ts";
import { sessionOf, type Session } from "./session.ts";
import { renderDocument } from "./view/document.tsx";
import { problemView } from "./view/problem.tsx";

type Request = FastifyRequest<{ Params: Record<string, string>; Body: Buffer | undefined }>;

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "form-action 'self'; base-uri 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  // Under `no-referrer` a browser would send our own forms with `Origin: null`.
  "referrer-policy": "same-origin",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

const MISSING = page({
  method: "GET",
  path: "/*",
  who: "approver",
  handle() {
    throw new Problem(404, "not_found", "there is no such page");
  },
});

export function addConsoleRoutes(app: FastifyInstance, relay: Relay): void {
  endPassesOnReload(relay);
  for (const declared of [...PAGES, MISSING]) {
    app.route({
      method: declared.method,
      url: `/console${declared.path}`,
      async handler(request: Request, reply) {
        const arrival = arrivalOf(relay, request);
        let session: Session | undefined;
        try {
          if (!declared.path.startsWith("/assets/")) session = await sessionOf(arrival);
          return await send(reply, arrival, session, await visit(declared, request, arrival, session));
        } catch (error) {
          return send(reply, arrival, session, problemView(explain(relay, declared, error), arrival));
        }
      },
    });
  }
}

function arrivalOf(relay: Relay, { method, headers, ip, url }: Request): Arrival {
  const known = relay.settings.publicUrl === undefined ? undefined : new URL(relay.settings.publicUrl);
  // A proxy may pass on the public name or put its own in place. Either way it is not a browser on this machine.
  const isPublic = headers.host === known?.host || "x-forwarded-for" in headers || "forwarded" in headers;
  const outside = isPublic ? known : undefined;
  return {
    relay,
    method,
    headers,
    source: ip,
    base: `${outside?.pathname.replace(/\/$/, "") ?? ""}/console/`,
    secure: outside?.protocol === "https:",
    here: url.replace(/^\/console\/*/, ""),
  };
}

async function visit(declared: Page, request: Request, arrival: Arrival, session?: Session): Promise<Answer> {
  const { who, method } = declared;
  const live = request.headers["onceover-live"];
  if (who !== "anyone" && !session) {
    if (method === "GET" && live === undefined)
      return { redirect: linkTo("sign-in", { next: arrival.here || undefined }) };
    throw new Problem(401, "signed_out", "your session has ended, so nothing was done");
  }
  if (who === "admin" && !session?.approver.admin) throw new Problem(403, "forbidden", "only an admin may do this");

  const { csrf = "", ...form } = fieldsOf(request.body?.toString() ?? "");
  if (method === "POST") {
    const isOurs = (request.headers["sec-fetch-site"] ?? "same-origin") === "same-origin";
    if (!isOurs || (who !== "anyone" && !isSame(csrf, session?.csrf ?? ""))) {
      throw new Problem(403, "stale_form", "this form is not from your present session; open the page again");
    }
  }
  return declared.handle({
    ...arrival,
    approver: session?.approver,
    id: Object.values(request.params)[0] ?? "",
    query: parse(declared.query, fieldsOf(/\?(.*)/s.exec(request.url)?.[1] ?? "")),
    form: parse(declared.form, form),
    live: live === "regions",
  });
}

/** A browser sends each line break as CRLF, whatever was typed. */
function fieldsOf(encoded: string): Record<string, string> {
  const filled = [...new URLSearchParams(encoded)].filter(([, value]) => value !== "");
  return Object.fromEntries(filled.map(([name, value]) => [name, value.replaceAll("\r\n", "\n")]));
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)));
}

function parse(schema: z.ZodType | undefined, input: unknown): unknown {
  const flaws: Flaw[] = [];
  const value = schema && parseAt(schema, input, [], flaws);
  if (flaws.length > 0) throw new Problem(400, "invalid_request", flaws.slice(0, 10).map(describeProblem).join("; "));
  return value;
}

function explain({ log }: Relay, { path }: Page, error: unknown): Problem {
  const problem = problemOf(error);
  if (problem) return problem;
  log.error({ route: `/console${path}`, cause: messageOf(error), stack: (error as Error).stack }, "a request failed");
  return new Problem(500, "internal_error", "the gateway failed; its log says why");
}

async function send(reply: FastifyReply, arrival: Arrival, session: Session | undefined, answer: Answer) {
  reply.headers(HEADERS);
  if ("redirect" in answer) {
    const { redirect, cookies } = answer;
    if (cookies) reply.header("set-cookie", cookies);
    return reply.redirect(redirect instanceof URL ? redirect.href : arrival.base + redirect, 303);
  }
  reply.headers(answer.headers ?? {});
  if ("body" in answer) return reply.type(answer.type).send(answer.body);
  const html = await renderDocument(arrival, session, PAGES, answer);
  return reply
    .code(answer.status ?? 200)
    .type("text/html; charset=utf-8")
    .send(html);
}
