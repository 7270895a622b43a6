import { z } from "zod";
import { Forbidden } from "../../../sdk/errors.ts";
import { ATTEMPT_LIFE, beginSignOn, finishSignOn } from "../../auth/code-flow.ts";
import { page, type Page } from "../page.ts";
import { cookie, readCookie, signIn } from "../session.ts";
import { tokenView } from "./sign-in.tsx";

const ATTEMPT = "onceover_sign_on";
/** It travels in a cookie, and a browser drops one that is too long. */
const MAX_NEXT = 1000;

export const signOnPages: readonly Page[] = [
  page({
    method: "GET",
    path: "/sign-on",
    who: "anyone",
    query: z.object({ next: z.string().max(MAX_NEXT).optional().catch(undefined) }),
    async handle(visit) {
      const { url, sealed } = await beginSignOn(visit.relay, visit.query.next);
      return { redirect: url, cookies: [cookie(visit, ATTEMPT, sealed, ATTEMPT_LIFE)] };
    },
  }),
  page({
    method: "GET",
    path: "/sign-on/callback",
    who: "anyone",
    query: z.record(z.string(), z.string()),
    async handle(visit) {
      const { relay, source, query } = visit;
      try {
        const sealed = readCookie(visit, ATTEMPT) ?? "";
        const { approver, ...terms } = await finishSignOn(relay, sealed, new URLSearchParams(query));
        const { redirect, cookies = [] } = await signIn(visit, approver, terms);
        return { redirect, cookies: [...cookies, cookie(visit, ATTEMPT, "", 0)] };
      } catch (error) {
        if (!(error instanceof Forbidden)) throw error;
        relay.log.warn({ source, cause: error.message }, "a sign-on to the console was refused");
        return { ...tokenView(relay, undefined, `You were not signed in: ${error.message}.`), status: 403 };
      }
    },
  }),
];
