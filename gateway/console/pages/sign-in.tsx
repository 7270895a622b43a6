import type { ComponentChildren } from "preact";
import { z } from "zod";
import { countAttempt, forgiveAttempt } from "../../../sdk/store/console-passes.ts";
import { identify } from "../../auth/identity.ts";
import { holderOf } from "../../auth/passes.ts";
import { spendLink } from "../../auth/sign-in-links.ts";
import type { Relay } from "../../relay/relay.ts";
import { assetLink } from "../assets.ts";
import { linkTo, page, type Answer, type Arrival, type Page, type View } from "../page.ts";
import { signIn, signOut } from "../session.ts";
import { Form } from "../view/form.tsx";
import { Notice } from "../view/parts.tsx";
import { span } from "../view/words.ts";

const ATTEMPTS = 10;
const WINDOW = 5 * 60_000;
const DEAD_LINK = "That link has been used, or it has expired.";

const fields = z.object({ next: z.string().optional(), link: z.string().optional() });

export const signInPages: readonly Page[] = [
  page({
    method: "GET",
    path: "/sign-in",
    who: "anyone",
    query: fields,
    async handle({ relay, approver, query: { link, next } }) {
      // Mail scanners and chat previews open links, so this only looks. The button spends it.
      const holder = link === undefined ? undefined : await holderOf(relay, "link", link);
      if (!holder) return approver ? { redirect: "" } : tokenView(relay, next, link && DEAD_LINK);
      return frame(
        <Form action="sign-in" class="stack" fields={{ link, next }}>
          <p class="dim">This link works once.</p>
          <button class="primary" autofocus>
            Continue as {holder.name}
          </button>
        </Form>,
      );
    },
  }),
  page({
    method: "POST",
    path: "/sign-in",
    who: "anyone",
    form: fields.extend({ token: z.string().default("") }),
    async handle(visit) {
      const { link, token, next } = visit.form;
      if (link === undefined) return tryToken(visit, token, next);
      // A link cannot be guessed, so it is not limited, and is the way in while someone else uses up the attempts.
      const approver = await spendLink(visit.relay, link);
      return approver ? signIn(visit, approver, { next }) : { ...tokenView(visit.relay, next, DEAD_LINK), status: 401 };
    },
  }),
  page({ method: "POST", path: "/sign-out", who: "approver", handle: signOut }),
];

async function tryToken(arrival: Arrival, token: string, next: string | undefined): Promise<Answer> {
  const { relay, source } = arrival;
  const { database, clock } = relay.authority.store;
  const { attempts, resets_at } = await countAttempt(database, source, WINDOW);
  if (attempts > ATTEMPTS) {
    const wait = Math.max(1000, resets_at.getTime() - clock.now());
    const view = tokenView(relay, next, `Too many attempts. Try again in ${span(wait)}, or use a one-time link.`);
    return { ...view, status: 429, headers: { "retry-after": String(Math.ceil(wait / 1000)) } };
  }
  const identity = identify(relay.settings, `Bearer ${token.trim()}`);
  if (identity?.role !== "approver") {
    relay.log.warn({ source, attempts }, "a sign-in to the console was refused");
    return { ...tokenView(relay, next, "That is not an approver's token."), status: 401 };
  }
  await forgiveAttempt(database, source);
  return signIn(arrival, identity.approver, { next });
}

export function tokenView({ settings: { sso } }: Relay, next: string | undefined, error: string | undefined): View {
  return frame(
    <>
      {error && <Notice tone="bad">{error}</Notice>}
      {sso?.approvers && (
        <a id="sign-on" class="button primary" href={linkTo(`${sso.publicUrl}/console/sign-on`, { next })}>
          Sign in with {new URL(sso.issuer).hostname}
        </a>
      )}
      <Form action="sign-in" class="stack" fields={{ next }}>
        <label class="field">
          Approver's token
          <input type="password" name="token" autocomplete="current-password" required autofocus />
        </label>
        <button class={sso?.approvers ? undefined : "primary"}>Sign in</button>
      </Form>
      <p class="dim">
        Or run <code>onceover console</code> for a one-time link.
      </p>
    </>,
  );
}

function frame(children: ComponentChildren): View {
  const view = (
    <div class="card sign-in stack">
      <img src={assetLink("icon.svg")} alt="" width="40" height="40" />
      <h1>Sign in to Onceover</h1>
      {children}
    </div>
  );
  return { title: "Sign in", view };
}
