/** A failover between a read and the write that builds on it. Here the rows that were read are undone by hand. */
import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "../../../sdk/store/database.ts";
import { joinKey } from "../../../sdk/store/joined-keys.ts";
import { describePostgres } from "../../support/postgres.js";
import { callTo, newStage, runApproved } from "../log/log.ts";

describePostgres("once a failover has lost what was read", () => {
  test("a grant does not cite the lost vote, though another has taken its version", async () => {
    const stage = await newStage();
    const gate = await stage.open({ servers: { mail: {} }, rules: [{ action: "approve", quorum: 2 }] });
    const vote = (approver) => gate.approveMcpCall({ ...callTo("ann"), server: "mail" }, { approver });
    await vote("lost");
    const spy = vi.spyOn(Database.prototype, "commitInGroup").mockImplementation(async function (statement, row) {
      spy.mockRestore();
      expect(statement.name).toBe("cast_vote");
      await stage.sql("delete from onceover.votes; update onceover.approvals set version = version - 1");
      await vote("first");
      return this.commitInGroup(statement, row);
    });
    onTestFinished(() => spy.mockRestore());
    expect((await vote("second")).certificate.content.approvers).toEqual(["first", "second"]);
  });

  test("an idempotency key is not tied to the lost execution", async () => {
    const stage = await newStage();
    const { executionId } = await runApproved(await stage.open(), callTo("ann"));
    await stage.withLedger(async ({ database }) => {
      await joinKey(database, "lost", randomUUID());
      await joinKey(database, "kept", executionId);
    });
    expect(await stage.sql("select idempotency_key from onceover.joined_keys")).toEqual([{ idempotency_key: "kept" }]);
  });
});
