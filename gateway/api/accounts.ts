/** An admin's view of users' accounts. No route connects one: that takes the user's own sign-on. */
import { z } from "zod";
import type { Approver } from "../../sdk/authority/authority.ts";
import { NotFound } from "../../sdk/errors.ts";
import { spelling } from "../config/sso.ts";
import { label } from "../config/values.ts";
import type { Relay } from "../relay/relay.ts";
import { accountView, disconnect, viewAccounts } from "../users/register.ts";
import { pageOf, route, type Route } from "./route.ts";

export const accountName = z.strictObject({
  server: label,
  user: label.describe("The value of the person claim, such as an email address."),
});

export const accountRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/accounts",
    who: "admin",
    summary: "List the accounts that users have connected at servers with per-user credentials.",
    query: accountName.partial(),
    answers: pageOf(accountView),
    async handle({ relay, caller: { tenant }, query: { server, user } }) {
      return { items: await viewAccounts(relay, { tenant, server, person: user && spelled(relay, user) }), next: null };
    },
  }),
  route({
    method: "POST",
    path: "/accounts/remove",
    who: "admin",
    summary: "Delete a user's stored credential. Their next call to that server is blocked.",
    body: accountName,
    answers: accountName.extend({ removed: z.literal(true) }),
    async handle({ relay, caller, body }) {
      await removeAccount(relay, caller, body);
      return { ...body, removed: true };
    },
  }),
];

export async function removeAccount(relay: Relay, admin: Approver, { server, user }: z.infer<typeof accountName>) {
  const remove = (person: string) => disconnect(relay, { tenant: admin.tenant, server, person }, admin.name);
  // As it is listed comes first: the row may be from a time when another claim named people.
  await remove(user).catch((error: unknown) => {
    if (!(error instanceof NotFound)) throw error;
    return remove(spelled(relay, user));
  });
}

function spelled({ settings: { sso } }: Relay, user: string): string {
  return sso ? spelling(sso.claims, user) : user;
}
