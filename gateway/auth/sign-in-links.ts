/** One-time links into the console. Anyone who has an approver's token can make one, so it proves no more than that. */
import type { Approver } from "../../sdk/authority/authority.ts";
import { StoreUnavailable } from "../../sdk/errors.ts";
import { claimWelcome } from "../../sdk/store/console-passes.ts";
import type { Relay } from "../relay/relay.ts";
import { endPass, holderOf, issuePass } from "./passes.ts";

export const LINK_MINUTES = 15;

/** The link, as a path under the gateway's URL. */
export async function issueLink(relay: Relay, approver: Approver): Promise<string> {
  const secret = await issuePass(relay, "link", { ...approver, method: "link" }, LINK_MINUTES * 60_000);
  return `/console/sign-in?link=${secret}`;
}

export async function spendLink(relay: Relay, secret: string): Promise<Approver | undefined> {
  const approver = await holderOf(relay, "link", secret);
  return approver && (await endPass(relay, "link", secret)) ? approver : undefined;
}

/** On a database's first start, a link for the first admin, or else for the first approver, of those who have a token. */
export async function welcomeLink(relay: Relay): Promise<{ name: string; path: string } | undefined> {
  const people = [...relay.settings.approvers.values()].filter(({ tokenSha256 }) => tokenSha256 !== undefined);
  const person = people.find(({ admin }) => admin) ?? people[0];
  if (!person) return undefined;
  const { name, tenant, groups, admin } = person;
  try {
    if (!(await claimWelcome(relay.authority.store.database))) return undefined;
    return { name, path: await issueLink(relay, { name, tenant, groups, admin, method: "link" }) };
  } catch (error) {
    // The gateway is listening by now, and a greeting is no reason to stop it.
    if (error instanceof StoreUnavailable) return undefined;
    throw error;
  }
}
