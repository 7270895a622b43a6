/** A credential is tried on a connection of its own before it is stored. No tool is called, and nothing is pinned. */
import { Conflict, InvalidArguments } from "../../../sdk/errors.ts";
import type { Link } from "../link.ts";
import type { Credential } from "./accounts.ts";
import { Lodging } from "./lodging.ts";
import type { LodgingsContext } from "./lodgings.ts";

/** A package runner may have to fetch the server first. */
const WAIT_MS = 60_000;
const MAX_TRIALS = 8;

const trying = new WeakMap<LodgingsContext, Set<string>>();

/** Throws InvalidArguments if the credential is at fault, and otherwise Conflict. */
export async function tryCredential(context: LodgingsContext, person: string, credential: Credential): Promise<void> {
  const { server, tenant } = context;
  const people = trying.get(context) ?? new Set();
  if (people.has(person) || people.size >= MAX_TRIALS)
    throw new Conflict("busy", "another attempt to connect is still under way; try again in a moment");
  trying.set(context, people.add(person));

  const renew = async (rejected: string | undefined) =>
    rejected === undefined && "access" in credential ? credential : undefined;
  const stay = { owner: { tenant, server, person }, id: "", credential, renew, verbatim: true };
  const lodging = new Lodging(stay, { ...context, onConnected: () => {}, onCatalog: () => {} });
  context.onPool(lodging.pool);
  try {
    const { link } = lodging.pool.shared;
    const readiness = await link.ready(WAIT_MS);
    if (!readiness.ok) {
      if (await lodging.isRefused()) throw new InvalidArguments(`${server.name} does not accept that credential`);
      throw new Conflict("upstream_unavailable", `${server.name} could not be asked: ${readiness.cause}`);
    }
    // Cut out of the definitions as a secret, it would make them differ from the pin, and so withhold them from all.
    if ("pasted" in credential && (await wordsOf(link)).some((text) => text.includes(credential.pasted)))
      throw new InvalidArguments(`that text is in what ${server.name} lists, so it cannot be kept secret`);
  } finally {
    await lodging.pool.close();
    people.delete(person);
  }
}

async function wordsOf(link: Link): Promise<string[]> {
  const { catalog } = link.tools;
  const prompts = (catalog?.capabilities.get("prompts") && (await link.listPrompts())) ?? [];
  const tools = [...(catalog?.tools.values() ?? [])].map(({ definition }) => definition);
  const listed = [...tools, ...prompts, catalog?.serverInfo].map((json) => JSON.stringify(json?.rounded() ?? null));
  return [...listed, catalog?.instructions ?? ""];
}
