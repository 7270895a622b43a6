/** A large stored value comes back whole, through buffers that `malloc` does not hold. */
import { randomBytes, randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { decryptBytes, encrypt, Vault } from "../../../sdk/keys/vault.ts";
import { errorsOnly } from "../../../sdk/logger.ts";
import { openDatabase } from "../../../sdk/store/open-database.ts";
import { readInSlices } from "../../../sdk/store/slices.ts";
import { onCleanup } from "../../support/cleanup.js";
import { freshDataDir } from "../../support/embedded.js";
import { describePostgres, freshDatabase } from "../../support/postgres.js";

const MiB = 2 ** 20;

for (const [name, describeStore, locate] of [
  ["the embedded store", describe, async () => ({ dataDir: await freshDataDir() })],
  ["PostgreSQL", describePostgres, async () => ({ database: await freshDatabase() })],
]) {
  describeStore(name, () => {
    test("slices give every byte wherever the value ends, from short rows into mapped memory", async () => {
      const { database } = await openDatabase(await locate(), errorsOnly);
      onCleanup(() => database.close());
      let longest = 0;
      const query = async (...asked) => {
        const rows = await database.query(...asked);
        longest = Math.max(longest, ...rows.map(({ piece }) => piece.length));
        return rows;
      };
      for (const size of [MiB + 1, MiB + 16 * 1024, 2 * MiB - 1, 2 * MiB]) {
        const [id, body] = [randomUUID(), randomBytes(size)];
        await database.query("insert into onceover.kept_calls (id, body) values ($1, $2)", [id, body]);
        const read = await readInSlices({ query }, "kept_calls", "body", "id", id);
        expect([read.equals(body), read.buffer.resizable]).toEqual([true, true]);
      }
      expect(longest).toBe(16 * 1024);
    });
  });
}

test("large jobs that wait for the thread together each get their own result", async () => {
  const vault = new Vault(randomBytes(32));
  const texts = ["a", "é", "仕", "b"].map((letter, at) => letter.repeat(MiB + at));
  const sealed = await Promise.all(texts.map((text) => vault.sealAnySize("row", "", text)));
  const opened = await Promise.all(sealed.map((bytes) => vault.openAnySize("row", Buffer.from(bytes))));
  expect(opened.map((text) => texts.indexOf(text))).toEqual([0, 1, 2, 3]);
});

test.each([MiB, MiB + 1, 2 * MiB])(
  "%i bytes are sealed and opened in mapped memory, and no slice may change",
  (size) => {
    const [key, plain] = [randomBytes(32), randomBytes(size)];
    const sealed = encrypt(key, [1], plain);
    const opened = decryptBytes(key, sealed);
    expect([opened.equals(plain), sealed.buffer.resizable, opened.buffer.resizable]).toEqual([true, true, true]);
    sealed[sealed.length - 17] ^= 1;
    expect(decryptBytes(key, sealed)).toBeUndefined();
  },
);
