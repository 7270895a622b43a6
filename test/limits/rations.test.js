import { Onceover } from "onceover";
import { beforeAll, describe, expect, test } from "vitest";
import { startRecorder } from "../fixtures/recorder.js";
import { onCleanup } from "../support/cleanup.js";
import { freshDataDir } from "../support/embedded.js";
import { startGateway } from "../support/gateway.js";
import { describePostgres } from "../support/postgres.js";

const once = { key: "args.payment", for: "30d" };
const budget = (more) => ({ sum: "args.amount", max: 100, per: "24h", ...more });

describePostgres("over three replicas", () => {
  let billing, gateway, gateways;
  let turn = 0;
  const call = async (tool, args, agent = "coder") =>
    (await gateways[turn++ % 3].call(`billing__${tool}`, args, { agent })).decision;
  const sent = (text) => billing.calls.filter((each) => each.text.includes(text));
  const approval = async ({ approval_id }) => (await gateway.api("dana").get(`/approvals/${approval_id}`)).body;
  const blocked = (...reason_codes) => ({ status: "BLOCKED", reason_codes });

  beforeAll(async () => {
    billing = await startRecorder();
    gateway = await startGateway({
      agents: { coder: {}, other: {}, crowd: {} },
      mcpServers: { billing: billing.config },
      rules: [
        { name: "large", when: "has(args.large)", action: "approve", once },
        { name: "keyed", when: "has(args.payment)", action: "allow", once },
        { name: "crowd", agents: ["crowd"], action: "allow", budget: budget({ max: 1000.5 }) },
        {
          name: "shared",
          when: "has(args.shared)",
          action: "allow",
          budget: budget({ by: "tenant", over: "approve" }),
          approvers: ["eli"],
        },
        { name: "capped", action: "allow", budget: budget() },
      ],
    });
    gateways = [gateway, ...(await Promise.all([gateway.replica(), gateway.replica()]))];
  });

  test("sixty rewordings of one refund, at once, run once", async () => {
    await Promise.all(Array.from({ length: 60 }, (_, n) => call("send", { payment: "p-race", reason: `try ${n}` })));
    expect(sent("p-race")).toHaveLength(1);
  });

  test.each(["send", "fail"])(
    "after %s, the key needs an approval that shows that attempt, whoever asks and however",
    async (tool) => {
      const number = tool === "send" ? 4711 : 4712;
      const first = await call(tool, { payment: number });
      const again = { payment: String(number), reason: "reworded" };
      const pending = await call(tool, again, "other");
      expect(await approval(pending)).toMatchObject({
        status: "pending",
        earlier_execution_id: first.execution_id,
        concerns: [expect.stringContaining(first.execution_id)],
      });
      await gateway.approve(pending.approval_id);
      expect((await call(tool, again, "other")).status).toBe("EXECUTED");
      expect((await call(tool, again, "other")).status).toBe("PENDING");
      expect(sent(`"payment":${number}`).length + sent(`"payment":"${number}"`).length).toBe(2);
    },
  );

  test("an approval that was given before the attempt is not a fresh one", async () => {
    const large = { payment: "p-stale", large: true };
    const stale = await call("send", large);
    await gateway.approve(stale.approval_id);
    const small = await call("send", { payment: "p-stale" });
    const fresh = await call("send", large);
    expect([(await approval(stale)).status, (await approval(fresh)).earlier_execution_id]).toEqual([
      "revoked",
      small.execution_id,
    ]);
    expect(sent("p-stale")).toHaveLength(1);
  });

  test("a fence and a denial follow the key", async () => {
    expect((await call("cut", { payment: "p-cut" })).status).toBe("OUTCOME_UNKNOWN");
    expect(await call("cut", { payment: "p-cut", reason: "reworded" }, "other")).toMatchObject(
      blocked("outcome_unresolved"),
    );

    const { approval_id } = await call("send", { payment: "p-no", large: true });
    await gateway.api("dana").post(`/approvals/${approval_id}/deny`);
    expect(await call("send", { payment: "p-no", reason: "smaller" })).toMatchObject(blocked("approval_denied"));
    await gateway.api("dana").post(`/approvals/${approval_id}/lift`);
    expect((await call("send", { payment: "p-no", reason: "smaller" })).status).toBe("EXECUTED");
  });

  test("a thousand calls at once spend the budget to its last unit, and no more", async () => {
    const decisions = await Promise.all(
      Array.from({ length: 1000 }, (_, n) => call("send", { amount: 4.35, crowd: n }, "crowd")),
    );
    expect(sent('"crowd"')).toHaveLength(230);
    expect(new Set(decisions.map(({ status, reason_codes }) => `${status}${reason_codes.join()}`))).toEqual(
      new Set(["EXECUTED", "BLOCKEDbudget_exceeded"]),
    );
  }, 120_000);

  test.each([
    { amount: -1 },
    {},
    { amount: "5" },
    { amount: null },
    { amount: 1e-50 },
    { payment: null },
    { payment: "" },
    { payment: 1.5 },
  ])("%j blocks", async (args) => {
    expect(await call("send", args)).toMatchObject(blocked("policy_error"));
  });

  test("a failure and an unknown outcome keep their amounts, and only not_executed gives one back", async () => {
    await call("fail", { amount: 40 });
    const { execution_id } = await call("cut", { amount: 60 });
    expect(await call("send", { amount: 0.01 })).toMatchObject(blocked("budget_exceeded"));
    expect((await call("send", { amount: 100 }, "other")).status).toBe("EXECUTED");
    await gateway.api("dana").post(`/executions/${execution_id}/resolve`, { resolution: "not_executed" });
    expect((await call("send", { amount: 60 })).status).toBe("EXECUTED");
  });

  test("over a shared budget, a call goes to the rule's approvers, who are told why", async () => {
    await call("send", { shared: 1, amount: 70 });
    const over = { shared: 2, amount: 70 };
    const pending = await call("send", over, "other");
    const { concerns, digests } = await approval(pending);
    expect(concerns).toEqual([expect.stringContaining("budget of 100, of which 70 is spent")]);
    expect(
      (await gateway.api("dana").post(`/approvals/${pending.approval_id}/approve`, { intent_digest: digests.intent }))
        .status,
    ).toBe(403);
    await gateway.approve(pending.approval_id, "eli");
    expect((await call("send", over, "other")).status).toBe("EXECUTED");
    expect((await call("send", { shared: 3, amount: 1 })).status).toBe("PENDING");
  });
});

describe("embedded", () => {
  test("a call that was never sent gives back its key and its amount, and both lapse with their time", async () => {
    const rules = [
      {
        name: "brief",
        tools: ["billing/brief"],
        action: "allow",
        once: { ...once, for: "200ms" },
        budget: budget({ per: "200ms" }),
      },
      { name: "refunds", action: "allow", once, budget: budget() },
    ];
    const gate = await Onceover.embedded({ dataDir: await freshDataDir(), servers: { billing: {} }, rules });
    onCleanup(() => gate.close());
    const refund = (tool) => ({
      server: "billing",
      tool,
      arguments: { payment: "p", amount: 100 },
      context: { principalId: "a" },
    });

    await gate.recordOutcome((await gate.governMcpCall(refund("refund"))).executionId, { outcome: "NOT_DISPATCHED" });
    expect((await gate.governMcpCall(refund("refund"), () => "done")).outcome).toBe("SUCCEEDED");
    expect((await gate.governMcpCall(refund("refund"))).reasonCodes).toEqual(["budget_exceeded"]);

    await gate.governMcpCall(refund("brief"), () => "done");
    await new Promise((resolve) => setTimeout(resolve, 250));
    expect((await gate.governMcpCall(refund("brief"))).allowed).toBe(true);
  });

  test.each([
    [{ action: "allow", budget: budget() }, /name: is needed/],
    [{ action: "allow", once, repeatable: true }, /repeatable: cannot be true/],
    [{ action: "deny", once }, /once: has no meaning/],
    [{ action: "allow", once: { key: "args.", for: "1d" } }, /once\.key/],
    [{ name: "n", action: "allow", budget: budget(), quorum: 2 }, /quorum: applies only/],
  ])("%j is refused", (rule, message) => expect(Onceover.embedded({ rules: [rule] })).rejects.toThrow(message));
});
