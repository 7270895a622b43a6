/** The sequencer reads the queue with one statement and appends with another, and a failover can come between the two. */
import { expect, test } from "vitest";
import { append, readWaiting } from "../../../sdk/log/append.ts";
import { describePostgres } from "../../support/postgres.js";
import { callTo, newStage } from "./log.ts";

describePostgres("an append of what was read on a primary that is lost since", () => {
  test.each([
    ["a certificate that the standby never had", { seqs: "{1000}" }],
    ["one whose number another now has", { leaves: Buffer.alloc(32, 1) }],
  ])("places nothing, given %s", async (_, lost) => {
    const stage = await newStage();
    const gate = await stage.open();
    await gate.approveMcpCall(callTo("ann"));
    await gate.close();
    await stage.withLedger(async (ledger) => {
      const { query } = ledger.database;
      await ledger.catchUp("acme");
      const head = await ledger.head("acme");
      // A placed certificate, read as if it were waiting. Only its bytes and its number matter here.
      await stage.sql(
        "insert into onceover.log_queue (tenant_id, seq) select 'acme', max(seq) from onceover.certificates",
      );
      const waiting = await readWaiting(query, "acme");

      for (const onto of [head, { tenantId: "acme", epoch: 2 }])
        expect(await append(query, ledger.keyring, onto, { ...waiting, ...lost })).toBeUndefined();
      expect(await ledger.head("acme")).toEqual(head);
      await stage.sql("delete from onceover.log_queue");
    });
    expect((await stage.audit()).valid).toBe(true);
  });
});
