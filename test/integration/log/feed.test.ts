import { expect, test } from "vitest";
import { AccessRecord } from "../../../sdk/features/access-record.ts";
import { readFeed, START } from "../../../sdk/log/feed.ts";
import { recover } from "../../../sdk/log/recover.ts";
import { Clock } from "../../../sdk/store/clock.ts";
import { quiet } from "../../support/gates.js";
import { describePostgres } from "../../support/postgres.js";
import { newStage } from "./log.ts";

const person = (name, access = {}, tenant = "acme") => ({ tenant, holder: "approver", name, access });

/** As a gateway that starts with these people. */
async function startWith(ledger, holders) {
  const record = new AccessRecord(ledger, new Clock(ledger.database));
  record.adopt(holders);
  await record.certify();
  return record;
}

async function feedOf(ledger, after = START, tenant = "acme") {
  await ledger.catchUp(tenant);
  return readFeed(ledger, tenant, after, 100);
}

const changesIn = (entries) => entries.map(({ certificate }) => certificate.content.change);

describePostgres("the record of access", () => {
  test("has each change once, however many replicas race, and an unbroken chain when their configs differ", async () => {
    await (
      await newStage()
    ).withLedger(async (ledger) => {
      const people = [person("dana"), person("eli"), person("olga", {}, "other")];
      const [lagging] = await Promise.all([1, 2, 3, 4].map(() => startWith(ledger, people)));
      const added = await feedOf(ledger);
      expect(changesIn(added)).toMatchObject([{ name: "dana", before: null }, { name: "eli" }]);

      const inGroup = (group) => [person("dana", { groups: [group] }), person("eli", { groups: [group] })];
      await Promise.all(["a", "b", "c"].map((group) => startWith(ledger, inGroup(group))));
      lagging.adopt(structuredClone(people));
      await lagging.certify();
      const changes = changesIn(await feedOf(ledger, added[1].cursor)).filter(({ name }) => name === "eli");
      expect(changes).toHaveLength(3);
      expect(changes.map(({ before }) => before)).toEqual([{}, changes[0].after, changes[1].after]);
      expect(changesIn(await feedOf(ledger, START, "other"))).toMatchObject([{ before: null }, { after: null }]);
    });
  });

  test("is not written again in one tenant by a replica that loses a race in another", async () => {
    await (
      await newStage()
    ).withLedger(async (ledger) => {
      await startWith(ledger, [person("olga", {}, "other")]);
      const { database, keyring } = ledger;
      let rival;
      async function query(statement, values) {
        if (values?.[0] === "other") await (rival ??= startWith(ledger, [person("eli", { groups: ["newer"] })]));
        return database.query(statement, values);
      }
      await startWith({ database: { query, readDurably: (read) => read(query) }, keyring }, [
        person("eli", { groups: ["older"] }),
      ]);
      expect(changesIn(await feedOf(ledger)).map(({ after }) => after.groups)).toEqual([["older"], ["newer"]]);
    });
  });

  test("is renewed after its key is revoked, and still notices who has left", async () => {
    const stage = await newStage();
    await stage.withLedger(async (ledger) => {
      await startWith(ledger, [person("dana"), person("eli")]);
      const { cursor } = (await feedOf(ledger))[1];
      await stage.cli("keys", "revoke", ledger.keyring.keyId, "--trust-nothing");
      await startWith(ledger, [person("dana")]);
      expect(changesIn(await feedOf(ledger, cursor))).toMatchObject([
        { name: "dana", before: {}, after: {} },
        { name: "eli", after: null },
      ]);
    });
  });

  test("and the feed go on into the log that a recovery opens", async () => {
    const stage = await newStage();
    await stage.withLedger(async (ledger) => {
      await startWith(ledger, [person("dana"), person("eli")]);
      const [first, second] = await feedOf(ledger);
      await recover(ledger.database, ledger.keyring, quiet);
      await startWith(ledger, [person("dana")]);
      await startWith(ledger, [person("dana")]);

      const renewed = await feedOf(ledger, second.cursor);
      expect(renewed.map(({ epoch, index }) => [epoch, index])).toEqual([0, 1, 2].map((index) => [2, index]));
      expect(changesIn(renewed)).toMatchObject([
        { type: "new_log" },
        { name: "dana", before: {}, after: {} },
        { name: "eli", after: null },
      ]);
      expect(await feedOf(ledger)).toEqual([first, second, ...renewed]);
      // The cursor of an entry that the backup did not have.
      expect(await feedOf(ledger, "1-9-0123456789abcdef")).toEqual(renewed);
      for (const cursor of ["1-1", "2-1", "2-3", "3-0"])
        await expect(feedOf(ledger, `${cursor}-0123456789abcdef`)).rejects.toMatchObject({ code: "cursor_unknown" });

      await stage.sql("delete from onceover.certificates where content_hash = $1", [first.certificate.content_hash]);
      expect((await feedOf(ledger)).slice(0, 2)).toEqual([{ ...first, certificate: null }, second]);
    });
  });
});
