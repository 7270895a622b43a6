import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isLiveCode, makeCode } from "../../../sdk/features/passkeys/codes.ts";
import { reencrypt } from "../../../sdk/features/reencrypt.ts";
import { createKeyFile, keyFilePath, requireKeyFile } from "../../../sdk/keys/key-file.ts";
import { Keyring } from "../../../sdk/keys/keyring.ts";
import { rotateKey, rotateSecret } from "../../../sdk/keys/rotation.ts";
import { Vault } from "../../../sdk/keys/vault.ts";
import { readInSlices } from "../../../sdk/store/slices.ts";
import { replaceSealed, SEALED_COLUMNS } from "../../../sdk/store/sealed-columns.ts";
import { temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { describePostgres } from "../../support/postgres.js";
import { callTo, newStage, runApproved, spend } from "./log.ts";

test("each secret opens what it sealed, on a replica that has not looked yet too, and the old file opens nothing new", async () => {
  const keyDir = temporaryDir();
  const file = createKeyFile(keyDir);
  const [one, other] = [new Keyring(keyDir, file), new Keyring(keyDir, file)];
  const thief = new Vault(Buffer.from(file.secret, "base64url"));
  const stable = ({ vault, blinder }: Keyring) => [vault.keyedHash("once", "k"), blinder.stateSalt("t", "d", "id")];
  const before = stable(one);
  const sealed = [one.vault.seal("row", "text 0")];
  for (const number of [2, 3]) {
    expect(rotateSecret(keyDir)).toBe(number);
    rotateKey(keyDir);
    one.refresh();
    sealed.push(Buffer.from(await one.vault.sealAnySize("row", "text ", String(number - 1))));
  }
  const restarted = new Keyring(keyDir, requireKeyFile(keyDir));
  for (const keyring of [other, restarted]) {
    expect(sealed.map((bytes) => keyring.vault.open("row", bytes))).toEqual(["text 0", "text 1", "text 2"]);
    expect(sealed.map((bytes) => keyring.vault.openIfNewest("row", bytes))).toEqual([undefined, undefined, "text 2"]);
    expect(keyring.vault.open("another row", sealed[2])).toBeUndefined();
    expect(stable(keyring)).toEqual(before);
  }
  expect(sealed.map((bytes) => thief.open("row", bytes))).toEqual(["text 0", undefined, undefined]);
  for (const header of [[], [2], [2, 0, 0], [2, 0, 1], [2, 0, 2], [2, 255, 255], [3, 0, 3]])
    expect(one.vault.open("row", Buffer.from([...header, ...sealed[2].subarray(3)]))).toBeUndefined();

  writeFileSync(keyFilePath(keyDir), JSON.stringify(file));
  expect(one.refresh()).toMatch(/lacks an encryption secret/);
  expect(one.vault.open("row", sealed[2])).toBe("text 2");
});

test("after a rotation, the old file makes no enrolment code, and what it forged is not made good by wrapping", async () => {
  const keyDir = temporaryDir();
  const file = createKeyFile(keyDir);
  const [keyring, thief] = [new Keyring(keyDir, file), new Vault(Buffer.from(file.secret, "base64url"))];
  const dana = { tenant: "acme", name: "dana" };
  const isTaken = (maker: Vault) =>
    isLiveCode(keyring.vault, "enrolment", dana, makeCode(maker, "enrolment", dana, 9000), 0);
  expect(isTaken(thief)).toBe(true);
  rotateSecret(keyDir);
  keyring.refresh();
  expect([isTaken(thief), isTaken(keyring.vault)]).toEqual([false, true]);
  const wrapped = Buffer.from(await keyring.vault.wrap(thief.seal("pass", "admin")));
  expect(keyring.vault.open("pass", wrapped)).toBe("admin");
  expect([keyring.vault.openIfNewest("pass", wrapped), keyring.vault.open("other", wrapped)]).toEqual([
    undefined,
    undefined,
  ]);
});

describePostgres("rotating the secret under two replicas", () => {
  test("is certified once, keeps grants and business keys, and an older key file is then refused", async () => {
    const stage = await newStage();
    const rules = [{ when: 'tool == "refund"', action: "allow", once: { key: "args.to", for: "30d" } }];
    const servers = { mail: { identity: "mcp://mail" } };
    const [one, other] = [await stage.open({ rules, servers }), await stage.open({ rules, servers })];
    const refund = { ...callTo("ann"), tool: "refund" };
    expect((await one.governMcpCall(refund, () => "paid")).allowed).toBe(true);
    const grant = await one.approveMcpCall(callTo("before"));
    const backup = readFileSync(keyFilePath(stage.keyDir));
    // A log has no certificate for what happened to the keys before it opened, which takes up to half a second.
    await stage.checkpoint();

    expect((await stage.cli("keys", "rotate-secret")).stdout).toMatch(/^Secret 2 encrypts from now on/);
    const rotations = async () =>
      (await stage.audit()).contents.flatMap(({ change }) => (change?.type === "secret_rotation" ? change : []));
    await eventually(async () => (await rotations()).length > 0);
    expect((await spend(other, callTo("before"), grant)).allowed).toBe(true);
    const later = await other.approveMcpCall(callTo("after"));
    const [{ request }] = await stage.sql("select request from onceover.approvals where id = $1", [later.approvalId]);
    expect([...request.subarray(0, 3)]).toEqual([2, 0, 2]);
    expect((await spend(one, callTo("after"), later)).allowed).toBe(true);
    expect((await runApproved(one, callTo("last"))).allowed).toBe(true);
    expect((await other.governMcpCall(refund)).reasonCodes).toEqual(["approval_required"]);
    expect(await rotations()).toEqual([{ type: "secret_rotation", number: 2 }]);
    expect((await stage.audit()).valid).toBe(true);
    await eventually(
      async () => (await stage.sql("select from onceover.deployment where encrypted_with = 2")).length > 0,
    );
    const [old] = await stage.sql("select request from onceover.approvals where id = $1", [grant.approvalId]);
    expect([...old.request.subarray(0, 3)]).toEqual([3, 0, 2]);
    expect((await one.getApproval({ ...grant, tenantId: "acme" })).argumentsJson).toBe('{"to":"before"}');

    await Promise.all([one.close(), other.close()]);
    writeFileSync(keyFilePath(stage.keyDir), backup);
    await expect(stage.open()).rejects.toThrow(/is older than its encryption secret 2/);
  });

  test("leaves nothing that an older file opens, brings back nothing erased, and spoils no read of a large value", async () => {
    const stage = await newStage();
    await stage.withLedger(async ({ database, keyring }) => {
      const { vault } = keyring;
      const bytea = await stage.sql(
        `select table_name || '.' || column_name as name from information_schema.columns
        where table_schema = 'onceover' and data_type = 'bytea' and is_updatable = 'YES'`,
      );
      const covered = SEALED_COLUMNS.map(({ table, column }) => `${table}.${column}`);
      const left = bytea
        .map(({ name }) => String(name))
        .filter((name) => !covered.includes(name) && !name.endsWith(".note"));
      expect(left.sort()).toEqual(["certificates.body", "console_passes.body", "log_entries.hashes", "policies.body"]);

      const [id, large] = ["00000000-0000-7000-8000-000000000001", "é".repeat(1_200_000)];
      await stage.sql("insert into onceover.kept_calls (id, body) values ($1, $2)", [id, vault.seal("row", large)]);
      const token = vault.seal("row", "token");
      await stage.sql("insert into onceover.upstream_tokens values ('a', 'x', $1), ('a', 'y', 'damaged')", [token]);
      const stored = () =>
        stage.sql(
          "select body from onceover.kept_calls union all select body from onceover.upstream_tokens where name = 'x'",
        );
      const pass = () => reencrypt(database, vault, new AbortController().signal);
      for (const number of [2, 3]) {
        const { secret, later_secrets = [] } = requireKeyFile(stage.keyDir);
        const thief = new Vault(Buffer.from(secret, "base64url"));
        thief.adopt(later_secrets.map((each) => Buffer.from(each, "base64url")));
        const opens = async (by: Vault) =>
          (await stored()).map(({ body }) => [large, "token"].includes(by.open("row", body)));
        expect(await opens(thief)).toEqual([true, true]);
        expect(rotateSecret(stage.keyDir)).toBe(number);
        keyring.refresh();

        let slices = 0;
        const query = async (...asked) => {
          if (++slices === 2) expect(await pass()).toBe(2);
          return database.query(...asked);
        };
        const read = await readInSlices({ query }, "kept_calls", "body", "id", id);
        expect((await vault.openAnySize("row", read)) === large).toBe(true);
        expect([await opens(thief), await opens(vault), await pass()]).toEqual([[false, false], [true, true], 0]);
      }

      const [, { body }] = await stored();
      await stage.sql("update onceover.upstream_tokens set body = null");
      await replaceSealed(database, SEALED_COLUMNS[0], "(a,x)", body, await vault.wrap(body));
      expect((await stored())[1].body).toBeNull();
    });
  });
});
