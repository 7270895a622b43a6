import { randomUUID } from "node:crypto";
import { Onceover } from "onceover";
import { beforeAll, describe, expect, test } from "vitest";
import { startRecorder } from "../fixtures/recorder.js";
import { ask, blocked, certified, decide, granted, keyed, marked, read, resume, sent, sql } from "../gateway/scene.js";
import { openGate } from "../sdk/rigs.js";
import { freshDataDir } from "../support/embedded.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { describePostgres } from "../support/postgres.js";

const SECRET = "sk-live-4f9a7c2e8b1d6035";
const record = { payment: "args.payment", refund: "result.id" };
const EXTERNAL_RULES = [{ name: "own", tools: ["billing/*", "hasty/*"], action: "allow", record }];

/** For the recorder's `raw`, which answers with exactly this result. */
const answering = (result, more) => marked({ payment: randomUUID(), result, ...more });
const structured = (json) => `{"content":[],"structuredContent":${json}}`;

/** What holds wherever the caller runs the tool itself. `gate()` gives an SDK, and `other()` a second one if it can. */
function callersOwnTools(gate, other = gate) {
  const callOf = (server = "billing") => {
    const context = { principalId: "coder" };
    return { server, tool: "refund", arguments: { payment: randomUUID() }, context };
  };

  test("the SDK's result gives its label, as a plain value or as an MCP result", async () => {
    for (const result of [{ id: 7, content: [] }, { content: [{ type: "text", text: '{"id":7}' }] }]) {
      const call = callOf();
      const ran = await gate().governMcpCall(call, () => result);
      expect(ran.certificate.content).toMatchObject({ labels: call.arguments, labels_due: ["refund"] });
      expect(ran.outcomeCertificate.content.labels).toEqual({ ...call.arguments, refund: "7" });
    }
  });

  test("another client than the one that began the call may report it", async () => {
    const { executionId } = await gate().governMcpCall(callOf());
    const { certificate } = await other().recordOutcome(executionId, { outcome: "SUCCEEDED", result: { id: "re_1" } });
    expect(certificate.content.labels.refund).toBe("re_1");
  });

  test("an outcome that is swept keeps the call's labels, and a late report adds the result's", async () => {
    const call = callOf("hasty");
    const { executionId } = await gate().governMcpCall(call);
    await eventually(async () => (await gate().governMcpCall(call)).reasonCodes.includes("outcome_unresolved"));
    const { certificate } = await gate().recordOutcome(executionId, { outcome: "SUCCEEDED", result: { id: "late" } });
    expect(certificate.content).toMatchObject({
      kind: "mcp_resolution",
      labels: { ...call.arguments, refund: "late" },
    });
    expect(certificate.content.labels_missing).toBeUndefined();
  });
}

describe("embedded", () => {
  let gate;
  beforeAll(async () => {
    const servers = { billing: {}, hasty: { timeout: "200ms" } };
    gate = await openGate({ dataDir: await freshDataDir(), servers, rules: EXTERNAL_RULES });
  });
  callersOwnTools(() => gate);
});

describePostgres("at a gateway", () => {
  let pay, gateway, clients;
  beforeAll(async () => {
    pay = await startRecorder();
    gateway = await startGateway({
      retention: "1s",
      limits: { request: "64KiB" },
      mcpServers: {
        pay: { ...pay.config, headers: { authorization: `Bearer ${SECRET}` } },
        billing: { type: "external" },
        hasty: { type: "external", timeout: "200ms" },
      },
      rules: [
        ...EXTERNAL_RULES,
        { name: "plain", tools: ["pay/read"], action: "allow" },
        { name: "kept", when: "has(args.keep)", action: "approve", retention: "1h" },
        { name: "brief", when: "has(args.brief)", action: "approve", retention: "0s" },
        { name: "asked", when: "has(args.ask)", action: "approve", record },
        {
          name: "capped",
          when: "has(args.cost)",
          action: "allow",
          record,
          budget: { sum: "args.cost", max: 1, per: "1h" },
        },
        { name: "refunds", action: "allow", record },
      ],
    });
    const connect = () => Onceover.connect({ url: gateway.url, token: gateway.token("coder") });
    clients = [await connect(), await connect()];
  });

  async function run(tool, args) {
    const { certificates, execution_id: id } = await decide(gateway, tool, args);
    const allow = await certified(gateway, "mcp_execution", certificates[0]);
    return { id, allow, outcome: await certified(gateway, "mcp_outcome", certificates[1]) };
  }

  callersOwnTools(
    () => clients[0],
    () => clients[1],
  );

  test("a result that is too large to report costs its label, and not the outcome", async () => {
    const call = { server: "billing", tool: "refund", arguments: { payment: "large" }, context: {} };
    const ran = await clients[0].governMcpCall(call, () => ({ id: 1, receipt: "x".repeat(100_000) }));
    expect(ran.outcomeCertificate.content).toMatchObject({ outcome: "SUCCEEDED", labels_missing: ["refund"] });
  });

  test("labels are signed into the vote, the grant, the ALLOW and the outcome", async () => {
    const args = answering(structured('{"id":9007199254740993}'), { ask: true });
    const id = await granted(gateway, "pay__raw", args);
    const { votes, grant } = await read(gateway, `/approvals/${id}`);
    const { allow, outcome, id: executionId } = await run("pay__raw", args);
    const labels = { payment: args.payment };
    for (const hash of [votes[0].certificate, grant]) {
      expect((await certified(gateway, "mcp_approval", hash)).labels).toEqual(labels);
    }
    expect(allow).toMatchObject({ labels, labels_due: ["refund"] });
    expect(outcome.labels).toEqual({ ...labels, refund: "9007199254740993" });
    expect((await read(gateway, `/executions/${executionId}`)).labels).toEqual(outcome.labels);
  });

  test("a rule that records nothing leaves no trace of labels", async () => {
    const { allow, outcome } = await run("pay__read", marked({ payment: 1 }));
    expect(JSON.stringify([allow, outcome])).not.toContain("label");
  });

  test.each([[undefined], [null], [""], [{}], ["a\nb"], ["x".repeat(201)], [SECRET], [`see ${SECRET}`]])(
    "the argument %j cannot be a label, so nothing is sent",
    async (payment) => {
      const args = marked({ payment });
      const { decision, text } = await gateway.call("pay__send", args);
      expect(decision).toMatchObject(blocked("policy_error"));
      expect(text).toContain("record.payment");
      expect(text).not.toContain(SECRET);
      expect(sent(pay, args)).toEqual([]);
    },
  );

  test.each([["{}"], ['{"id":null}'], ['{"id":1,"id":2}'], [`{"id":"${SECRET}"}`]])(
    "the result %s gives no label, and the outcome says so",
    async (json) => {
      const args = answering(structured(json));
      const { outcome } = await run("pay__raw", args);
      expect(outcome).toMatchObject({ outcome: "SUCCEEDED", labels_missing: ["refund"] });
      expect(outcome.labels).toEqual({ payment: args.payment });
    },
  );

  test("a secret in a result that the caller reports does not become a label", async () => {
    const call = { server: "billing", tool: "refund", arguments: { payment: "leak" }, context: {} };
    const { outcomeCertificate } = await clients[0].governMcpCall(call, () => ({ id: SECRET }));
    expect(outcomeCertificate.content.labels).toEqual({ payment: "leak" });
  });

  test("a person's resolution carries the call's labels", async () => {
    const args = marked({ payment: randomUUID() });
    const { id } = await run("pay__cut", args);
    const { body } = await gateway.api("dana").post(`/executions/${id}/resolve`, { resolution: "executed" });
    expect(body.certificate.content).toMatchObject({ labels: { payment: args.payment }, labels_missing: ["refund"] });
  });

  test("editing the row gets no other label signed", async () => {
    const call = { server: "billing", tool: "refund", arguments: { payment: "true" }, context: {} };
    const { executionId } = await clients[0].governMcpCall(call);
    await sql(gateway, `update onceover.executions set labels = '{"payment":"false"}' where id = $1`, executionId);
    const { certificate } = await clients[0].recordOutcome(executionId, { outcome: "SUCCEEDED" });
    expect(certificate.content.labels).toEqual({ payment: "true" });
  });

  test("a rule's retention outlasts the gateway's, or ends sooner, and spares what is still needed", async () => {
    const [kept, brief, waiting, doubtful] = [{ keep: 1 }, { brief: 1 }, { brief: 1 }, { brief: 1 }].map(marked);
    const usual = marked({ ask: 1, payment: 1 });
    const ids = {
      waiting: await ask(gateway, "pay__send", waiting),
      doubtful: await granted(gateway, "pay__cut", doubtful),
    };
    await resume(gateway, ids.doubtful);
    for (const [name, args] of Object.entries({ kept, brief, usual })) {
      ids[name] = await granted(gateway, "pay__send", args);
      await decide(gateway, "pay__send", args, keyed(args.mark));
    }
    const again = (args) => decide(gateway, "pay__send", args, keyed(args.mark));
    for (const args of [brief, usual]) await eventually(async () => (await again(args)).status === "BLOCKED");
    expect(await again(kept)).toMatchObject({ status: "EXECUTED", replayed: true });
    const held = [];
    for (const [name, id] of Object.entries(ids)) {
      if ((await read(gateway, `/approvals/${id}`)).arguments_json !== null) held.push(name);
    }
    expect(held).toEqual(["waiting", "doubtful", "kept"]);
  });
});
