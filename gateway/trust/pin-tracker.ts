/** Records what one server lists to this replica in the tenant's record. A config reload replaces the tracker. */
import type { BoundServer } from "../../sdk/core/call.ts";
import type { Approver } from "../../sdk/core/kernel.ts";
import { Conflict } from "../../sdk/errors.ts";
import type { RawJson } from "../../sdk/json/raw-json.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Catalog } from "../upstream/catalog.ts";
import type { Link } from "../upstream/link.ts";
import { SHARED } from "../upstream/place.ts";
import type { UpstreamStatus } from "../upstream/status.ts";
import type { Upstreams } from "../upstream/upstreams.ts";
import { boundServer } from "./bound-server.ts";
import { changesOf } from "./changes.ts";
import { digestOfAll, digestsOf, meaningOf, slotOf, type Definition } from "./definition.ts";
import type { Edit, PinStore } from "./pin-store.ts";
import { profileOf, DefinitionReader, type Listing } from "./reader.ts";
import {
  asOnRecord,
  EVERY_CAPABILITY,
  firstUses,
  isPinnable,
  pinSeen,
  observe,
  observeTrusting,
  type Observation,
  type TrustRecord,
} from "./record.ts";
import type { TrustRoom } from "./room.ts";

/** What one connection was last seen to list. */
interface LastListed {
  catalog: Catalog | undefined;
  claim: Definition | undefined;
  /** Meanings, by slot. */
  readonly listed: Map<string, string>;
}

export class PinTracker {
  readonly server: UpstreamSettings;
  readonly tenant: string;
  readonly pins: PinStore;
  readonly reader: DefinitionReader;
  readonly origin: Definition;
  readonly bound: BoundServer;
  /** Set once a reload has replaced it. It then reports nothing more. */
  retired = false;
  readonly #upstreams: Upstreams;
  #lastListed = new WeakMap<Link, LastListed>();
  /** The digest of all that was seen when a review last declared every capability. */
  #probed: string | undefined;

  constructor(server: UpstreamSettings, tenant: string, pins: PinStore, room: TrustRoom, upstreams: Upstreams) {
    this.server = server;
    this.tenant = tenant;
    this.pins = pins;
    this.reader = new DefinitionReader(server);
    const { bound, shown } = this.reader.origin;
    this.origin = { kind: "origin", name: "", digest: `sha256:${room.vault.keyedHash("pin", bound)}`, text: shown };
    this.bound = boundServer(room.vault, server);
    this.#upstreams = upstreams;
  }

  get links(): Link[] {
    return this.#upstreams.links(this.server, this.tenant).filter(({ place }) => place.agent !== "");
  }

  /** Why this replica cannot reach the server, or cannot list its tools. */
  get trouble(): string | undefined {
    return this.#status?.error;
  }

  get warning(): string | undefined {
    return this.#status?.warning;
  }

  get #status(): UpstreamStatus | undefined {
    return this.#upstreams.status(this.tenant).find(({ name }) => name === this.server.name);
  }

  /** Whether anything at all of the server may reach an agent over this connection. */
  trusts(link: Link | undefined): boolean {
    const claim = link && this.#lastListed.get(link)?.claim;
    return this.pins.served(this.origin) !== undefined && (!claim || this.pins.served(claim) !== undefined);
  }

  /** Reports the config's origin, and all that the connections list, as if for the first time. */
  start(): void {
    this.#lastListed = new WeakMap();
    const listing = { complete: ["origin"], definitions: [this.origin] } as const;
    this.#report(null, listing, () => digestsOf([this.origin]));
    for (const link of this.links) this.notice(link);
  }

  /** Reports the connection's catalog if it is not the last one reported. This is on the path of every call. */
  notice(link: Link): void {
    const { catalog } = link.tools;
    const state = this.#lastListedOn(link);
    const last = state.catalog;
    const greeted = !last || last.capabilities !== catalog?.capabilities;
    if (!catalog || (!greeted && last.tools === catalog.tools && last.toolsError === catalog.toolsError)) return;
    state.catalog = catalog;
    state.claim = this.reader.claim(catalog);
    const withPrompts = greeted && link.place === SHARED;
    this.#reportOn(link, withPrompts ? this.reader.everything(link, catalog) : this.reader.catalog(catalog));
  }

  /** Reports prompts that were listed for a client. They may be one page of many. */
  noticePrompts(link: Link, items: readonly RawJson[]): Definition[] {
    const definitions = items.map((item) => this.reader.prompt(item));
    this.#reportOn(link, { complete: [], definitions });
    return definitions;
  }

  /** Lists again on each open connection, to find what the server has changed without saying so. */
  async relist(): Promise<void> {
    const relistOne = async (link: Link): Promise<void> => {
      await link.relist();
      const { catalog } = link.tools;
      if (!catalog || link.place !== SHARED) return this.notice(link);
      const listing = await this.reader.everything(link, catalog);
      if (link.tools.catalog?.tools === catalog.tools) this.#reportOn(link, listing);
    };
    await Promise.all(this.links.filter(({ connected }) => connected).map(relistOne));
  }

  /** Makes the record say what this replica sees now. Throws StoreUnavailable. */
  async survey(): Promise<TrustRecord> {
    const shared = this.links.filter(({ place }) => place === SHARED);
    await Promise.all([this.pins.refresh(), ...shared.map((link) => link.relist())]);
    this.#report(null, { complete: ["origin"], definitions: [this.origin] }, () => digestsOf([this.origin]));
    for (const link of shared.filter(({ connected }) => connected)) {
      this.#lastListed.delete(link);
      this.notice(link);
    }
    await this.pins.flush();
    // A 2026-07-28 server has one list for all clients.
    if (shared.some(({ connected, tools }) => connected && tools.catalog?.era === "legacy")) await this.#probe();
    return this.pins.record;
  }

  /** Pins what has been seen, if that is still what `digest` names. */
  async pin(digest: string, admin: Approver): Promise<void> {
    await Promise.all([this.pins.refresh(), this.relist()]);
    await this.pins.flush();
    await this.pins.commit((record) => {
      const { name } = this.server;
      if (!isPinnable(record))
        throw new Conflict("nothing_to_pin", `${name} has not answered yet, so there is nothing to pin`);
      if (digestOfAll(record.seen) !== digest)
        throw new Conflict("digest_mismatch", `that is not the digest of ${name} as it is now: review it again`);
      return this.#edit(record, changesOf(record).length === 0 ? record : pinSeen(record, admin.name), admin);
    });
  }

  /** Finds the tools that only some clients are listed. `servers check` does, so a review must be able to accept them. */
  async #probe(): Promise<void> {
    const { record } = this.pins;
    const hasSome = record.seen.some(({ profile }) => profile !== null);
    const wanted = this.server.trust === "review" || (hasSome && changesOf(record).length > 0);
    if (!wanted || this.#probed === digestOfAll(record.seen)) return;
    const listing = await this.reader.listSeparately(this.#upstreams, this.tenant, true);
    if (listing) this.#report(EVERY_CAPABILITY, listing, ({ definitions }) => digestsOf(definitions));
    await this.pins.flush();
    this.#probed = digestOfAll(this.pins.record.seen);
  }

  #lastListedOn(link: Link): LastListed {
    let state = this.#lastListed.get(link);
    if (!state) this.#lastListed.set(link, (state = { catalog: undefined, claim: undefined, listed: new Map() }));
    return state;
  }

  #reportOn(link: Link, listing: Listing | Promise<Listing>): void {
    const { listed } = this.#lastListedOn(link);
    this.#report(profileOf(link.place), listing, ({ complete, definitions }) => {
      const news = definitions.filter((definition) => listed.get(slotOf(definition)) !== meaningOf(definition));
      const slots = new Set(definitions.map(slotOf));
      const gone = [...listed.keys()].filter(
        (slot) => complete.some((kind) => slot.startsWith(`${kind} `)) && !slots.has(slot),
      );
      for (const slot of gone) listed.delete(slot);
      for (const definition of news) listed.set(slotOf(definition), meaningOf(definition));
      return news.length + gone.length === 0 && this.pins.record.pin ? undefined : digestsOf(news);
    });
  }

  /** `newsIn` gives undefined for a listing that only repeats the last one. */
  #report(
    profile: string | null,
    coming: Listing | Promise<Listing>,
    newsIn: (listing: Listing) => ReadonlySet<string> | undefined,
  ): void {
    if (this.retired) return;
    const edit = async (): Promise<(record: TrustRecord) => Edit> => {
      const listing = await coming;
      const news = newsIn(listing);
      if (!news) return (next) => ({ next });
      const partial = this.server.perUser !== undefined;
      const observation = await this.#withControl({ ...listing, partial, profile, news, origin: this.origin.digest });
      return (record) => this.#edit(record, this.#observe(record, asOnRecord(record, observation)));
    };
    this.pins.enqueue(edit());
  }

  async #withControl(observation: Observation): Promise<Observation> {
    const { record } = this.pins;
    if (this.server.trust !== "first-use" || !observation.profile) return observation;
    if (firstUses(record, asOnRecord(record, observation)).length === 0) return observation;
    const control = await this.reader.listSeparately(this.#upstreams, this.tenant, false);
    return { ...observation, control: control?.complete.includes("tool") ? control.definitions : undefined };
  }

  #observe(record: TrustRecord, observation: Observation): TrustRecord {
    if (this.server.trust === "first-use") return observeTrusting(record, observation);
    const next = observe(record, observation);
    const isOurs = this.server.trust === "built-in" && isPinnable(next) && changesOf(next).length > 0;
    return isOurs ? pinSeen(next, null) : next;
  }

  #edit(record: TrustRecord, next: TrustRecord, admin?: Approver): Edit {
    if (!next.pin || next.pin === record.pin) return { next };
    const approver = admin ? { id: admin.name, method: admin.method } : null;
    const previous = record.pin?.digest ?? null;
    return {
      next: { ...next, pin: { ...next.pin, at: new Date().toISOString() } },
      certifies: { type: "pin", server: this.server.identity, digest: next.pin.digest, previous, approver },
    };
  }
}
