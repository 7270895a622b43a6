import { verifyBundle } from "onceover/verify";
import { beforeAll, describe, expect, test } from "vitest";
import { startRecorder } from "../../support/servers/recorder.js";
import { textOf } from "../../support/clients.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { describePostgres } from "../../support/postgres.js";
import { ask, blocked, certified, decide, granted, heldAs, marked, naming } from "../../support/calls.js";
import { read, reconfigure, resume, sent, sql } from "../../support/calls.js";

const when = (kind, rule) => ({ name: kind, when: `has(args.${kind})`, action: "approve", ...rule });
const patient = { agent: "patient" };

let gateway, mail, config;

const act = (who, id, verb, body) => gateway.api(who).post(`/approvals/${id}/${verb}`, body);
const approval = (id) => read(gateway, `/approvals/${id}`);
const vote = async (who, id) => act(who, id, "approve", { intent_digest: (await approval(id)).digests.intent });

beforeAll(async () => {
  mail = await startRecorder();
  config = {
    agents: { coder: {}, patient: { hold: "60s" }, leaver: { hold: "60s" } },
    approvers: { dana: { admin: true }, eli: { groups: ["finance"] }, fay: {}, gus: {} },
    mcpServers: { mail: mail.config },
    rules: [
      when("pair", { quorum: 2 }),
      when("money", { approvers: ["finance", "eli", "fay"], quorum: 2 }),
      when("brief", { ttl: "1s" }),
      when("fleeting", { grantTtl: "1s" }),
    ],
  };
  gateway = await startGateway(config);
});

describe("a request", () => {
  test("tells the model how to go on, runs nothing once granted, and runs once when resumed", async () => {
    const args = marked();
    const { result, decision } = await gateway.call("mail__send", args, { meta: { "onceover/session_id": "s" } });
    const id = decision.approval_id;
    expect(result).toMatchObject({ isError: true });
    expect(textOf(result)).toMatch(new RegExp(`^ONCEOVER PENDING approval_id=${id}[^]*onceover__resume`));
    expect((await certified(gateway, "mcp_execution", decision.certificates[0])).action).toBe("BLOCK");
    expect((await resume(gateway, id)).decision).toMatchObject({ status: "PENDING", approval_id: id });

    await gateway.approve(id);
    const elsewhere = await resume(gateway, id, { meta: { "onceover/session_id": "t" } });
    expect(elsewhere.decision).toMatchObject(blocked("context_digest_mismatch"));
    expect(sent(mail, args)).toEqual([]);

    const first = await resume(gateway, id);
    expect(first.decision).toMatchObject({ status: "EXECUTED", replayed: false });
    const { body } = await act("coder", id, "execute");
    expect(body.decision).toEqual({ ...first.decision, replayed: true });
    expect(body.result.content[0]).toEqual(first.result.content[0]);
    expect(sent(mail, args)).toMatchObject([{ name: "send", arguments: args }]);
  });

  test.each([undefined, 5, "", "1' or '1'='1", "\u0000"])("is not found by the id %j", async (id) => {
    expect((await resume(gateway, id)).decision).toMatchObject(blocked("approval_not_found"));
  });

  test("is not spent for a caller who has left", async () => {
    const args = marked();
    const caller = new AbortController();
    const left = gateway.call("mail__send", args, { ...patient, signal: caller.signal }).catch(() => {});
    const id = await heldAs(gateway, args);
    caller.abort();
    await left;
    await gateway.approve(id);
    expect((await resume(gateway, id, patient)).decision).toMatchObject({ status: "EXECUTED", replayed: false });
    expect(sent(mail, args)).toHaveLength(1);
  });

  test("is not granted by a vote on another call's digest", async () => {
    const id = await ask(gateway, "mail__send", marked());
    const { body } = await act("dana", id, "approve", { intent_digest: `sha256:${"0".repeat(64)}` });
    expect(body).toMatchObject({ status: 409, code: "intent_digest_mismatch" });
    expect(await approval(id)).toMatchObject({ status: "pending", votes: [] });
  });

  test("that is denied gives the note to every retry, in any session, until it is lifted", async () => {
    const args = marked();
    const held = gateway.call("mail__send", args, patient);
    const id = await heldAs(gateway, args);
    await act("eli", id, "deny", { note: 'Ask "Ann" first\u0000' });
    const retry = await gateway.call("mail__send", args, { ...patient, meta: { "onceover/session_id": "new" } });
    for (const { result, decision } of [await held, retry, await resume(gateway, id, patient)]) {
      expect(decision).toMatchObject({ ...blocked("approval_denied"), approval_id: id });
      expect(textOf(result)).toContain(String.raw`"Ask \"Ann\" first\u0000"`);
    }
    expect((await vote("dana", id)).body).toMatchObject({ status: 409, code: "approval_denied" });
    expect((await act("eli", id, "lift")).status).toBe(200);
    expect((await act("eli", id, "lift")).status).toBe(409);
    const again = await gateway.api("patient").post("/approvals", { server: "mail", tool: "send", arguments: args });
    expect(again.status).toBe(201);
    expect(sent(mail, args)).toEqual([]);
  });

  test("that is revoked cannot be used", async () => {
    const args = marked();
    const id = await granted(gateway, "mail__send", args);
    await act("dana", id, "revoke");
    expect((await resume(gateway, id)).decision).toMatchObject(blocked("approval_revoked"));
    expect(await ask(gateway, "mail__send", args)).not.toBe(id);
    expect(sent(mail, args)).toEqual([]);
  });

  test.concurrent("that outlives its ttl is reported as expired, not as denied", async () => {
    const args = marked({ brief: true });
    const decision = await decide(gateway, "mail__send", args, patient);
    expect(decision).toMatchObject(blocked("approval_expired"));
    expect((await vote("dana", decision.approval_id)).body).toMatchObject({ status: 409, code: "approval_expired" });
    expect((await read(gateway, "/approvals?status=expired")).items.map(({ id }) => id)).toContain(
      decision.approval_id,
    );
    expect(sent(mail, args)).toEqual([]);
  });

  test.concurrent("whose grant outlives grantTtl is expired, and can be asked for again", async () => {
    const args = marked({ fleeting: true });
    const id = await ask(gateway, "mail__send", args);
    await gateway.approve(id);
    await eventually(async () => (await approval(id)).status === "expired");
    expect(await decide(gateway, "mail__send", args, naming(id))).toMatchObject(blocked("approval_expired"));
    expect(await ask(gateway, "mail__send", args)).not.toBe(id);
    expect(sent(mail, args)).toEqual([]);
  });
});

test("a quorum needs different people, whom the rule names by name or group", async () => {
  const args = marked({ money: true });
  const id = await ask(gateway, "mail__send", args);
  for (const who of ["dana", "gus"]) {
    expect((await vote(who, id)).body).toMatchObject({ status: 403, code: "not_an_approver" });
  }
  expect((await act("gus", id, "deny")).status).toBe(403);
  expect((await vote("eli", id)).body.status).toBe("pending");
  expect((await vote("eli", id)).body).toMatchObject({ status: 409, code: "already_voted" });
  expect(await ask(gateway, "mail__send", args)).toBe(id);

  const { grant, votes } = (await vote("fay", id)).body;
  expect(await certified(gateway, "mcp_approval", grant)).toMatchObject({
    quorum: 2,
    approvers: ["eli", "fay"],
    votes: votes.map(({ certificate }) => certificate),
  });
  await resume(gateway, id);
  expect(sent(mail, args)).toHaveLength(1);
});

describePostgres("someone who can write to the database", () => {
  const update = (id, change, ...values) =>
    sql(gateway, `update onceover.approvals set ${change} where id = $1`, id, ...values);
  const copied = (column) => `${column} = (select ${column} from onceover.approvals where id = $2)`;

  async function expectInvalid(id, args) {
    expect(await decide(gateway, "mail__send", args)).toMatchObject(blocked("approval_invalid"));
    expect((await resume(gateway, id)).decision).toMatchObject(blocked("approval_invalid"));
    expect(sent(mail, args)).toEqual([]);
  }

  // First, since the edits that follow spoil the log in other ways.
  test("can bring a spent grant back, and the bundle then shows it", async () => {
    const args = marked();
    const id = await granted(gateway, "mail__send", args);
    await resume(gateway, id);
    const audit = async () =>
      verifyBundle((await gateway.api("dana").get("/evidence")).text, { keys: await read(gateway, "/keys") });
    expect(await audit()).toMatchObject({ valid: true });
    await sql(
      gateway,
      "update onceover.running_executions set start.approval_id = null where (start).approval_id = $1",
      id,
    );
    await sql(gateway, "update onceover.past_executions set approval_id = null where approval_id = $1", id);
    await sql(gateway, "delete from onceover.execution_keys where approval_id = $1", id);
    await update(id, "status = 'approved'");
    await resume(gateway, id);
    expect(sent(mail, args)).toHaveLength(2);
    expect(await audit()).toMatchObject({ valid: false, reason: "invariant_violated" });
  });

  test("cannot grant a request by its status, with no grant, a vote, or another call's grant", async () => {
    const donor = await granted(gateway, "mail__send", marked());
    const args = marked({ pair: true });
    const id = await ask(gateway, "mail__send", args);
    const { votes } = await gateway.approve(id);
    for (const hash of ["sha256:0", votes[0].certificate, (await approval(donor)).grant]) {
      await update(id, `status = 'approved', grant_hash = $3, ${copied("expires_at")}`, donor, hash);
      await expectInvalid(id, args);
    }
  });

  test("cannot reuse a spent grant for a new request of the same call", async () => {
    const args = marked();
    const spent = await granted(gateway, "mail__send", args);
    await resume(gateway, spent);
    const id = await ask(gateway, "mail__send", args);
    await update(id, `status = 'approved', ${copied("grant_hash")}, ${copied("expires_at")}`, spent);
    expect((await resume(gateway, id)).decision).toMatchObject(blocked("approval_invalid"));
    expect(sent(mail, args)).toHaveLength(1);
  });

  test.each([
    ["lengthen a grant", "expires_at = expires_at + interval '1 day'"],
    ["edit the stored arguments", "request = set_byte(request, 20, get_byte(request, 20) # 1)"],
    ["change the tool", "tool = 'fail'"],
  ])("cannot %s", async (_, change) => {
    const args = marked();
    const id = await granted(gateway, "mail__send", args);
    await update(id, change);
    await expectInvalid(id, args);
  });

  test("cannot edit a grant's certificate", async () => {
    const args = marked();
    const id = await granted(gateway, "mail__send", args);
    const edit = "convert_to(replace(convert_from(body, 'utf8'), 'dana', 'eli'), 'utf8')";
    await sql(gateway, `update onceover.certificates set body = ${edit} where approval_id = $1`, id);
    await expectInvalid(id, args);
  });

  test("cannot show an approver one call and have another granted", async () => {
    const shown = await ask(gateway, "mail__send", marked());
    const id = await ask(gateway, "mail__send", marked());
    await update(id, copied("request"), shown);
    expect((await approval(id)).arguments_json).toBeNull();
    expect((await vote("dana", id)).body).toMatchObject({ status: 409, code: "approval_invalid" });
  });

  test("cannot make a quorum by lowering it, or by adding votes", async () => {
    const [id, donor] = [
      await ask(gateway, "mail__send", marked({ pair: true })),
      await granted(gateway, "mail__send"),
    ];
    const [own] = (await gateway.approve(id, "eli")).votes;
    const [foreign] = (await approval(donor)).votes;
    const insert = "insert into onceover.votes (approval_id, approver, certificate_hash) values ($1, $2, $3)";
    await sql(gateway, insert, id, "dana", foreign.certificate);
    await sql(gateway, insert, id, "fay", own.certificate);
    await update(id, "quorum = 1");
    expect((await vote("eli", id)).body.code).toBe("already_voted");
    // Nor may the next approver be led to think that others have looked at it.
    expect(await approval(id)).toMatchObject({ status: "pending", votes: [{ approver: "eli" }] });
  });

  test("ends a denial by moving its ttl into the past", async () => {
    const args = marked();
    const id = await ask(gateway, "mail__send", args);
    const { body } = await act("dana", id, "deny");
    expect(body.denied_until).toBe(body.expires_at);
    await update(id, "denied_until = now()");
    expect(await ask(gateway, "mail__send", args)).not.toBe(id);
  });
});

describe("a config that changes between approval and execution", () => {
  const kinds = ["banned", "raised", "orphaned", "halfway", "heldBanned", "heldFreed", "fired"];
  const args = Object.fromEntries(kinds.map((kind) => [kind, marked({ [kind]: true })]));
  const [ids, held] = [{}, {}];

  beforeAll(async () => {
    args.halfway.pair = true;
    for (const kind of ["banned", "raised"]) ids[kind] = await granted(gateway, "mail__send", args[kind]);
    for (const kind of ["orphaned", "halfway"]) {
      ids[kind] = await ask(gateway, "mail__send", args[kind]);
      await gateway.approve(ids[kind], "gus");
    }
    for (const kind of ["heldBanned", "heldFreed", "fired"]) {
      held[kind] = decide(gateway, "mail__send", args[kind], { agent: kind === "fired" ? "leaver" : "patient" });
      ids[kind] = await heldAs(gateway, args[kind]);
    }
    const { gus: _gus, ...approvers } = config.approvers;
    const { leaver: _leaver, ...agents } = config.agents;
    const rules = [
      when("banned", { action: "deny" }),
      when("heldBanned", { action: "deny" }),
      when("heldFreed", { action: "allow" }),
      when("raised", { quorum: 2 }),
      ...config.rules,
    ];
    await reconfigure(gateway, { ...config, agents, approvers, rules });
  });

  test("a new deny beats a grant, and ends a held call", async () => {
    expect((await resume(gateway, ids.banned)).decision).toMatchObject(blocked("policy_denied"));
    expect(await held.heldBanned).toMatchObject(blocked("policy_denied"));
    expect((await vote("dana", ids.heldBanned)).body).toMatchObject({ status: 409, code: "policy_denied" });
    expect([...sent(mail, args.banned), ...sent(mail, args.heldBanned)]).toEqual([]);
  });

  test.each(["raised", "orphaned"])("a grant whose votes are now too few (%s) is asked for anew", async (kind) => {
    expect(await decide(gateway, "mail__send", args[kind], naming(ids[kind]))).toMatchObject(
      blocked("approval_required"),
    );
    expect(await ask(gateway, "mail__send", args[kind])).not.toBe(ids[kind]);
    expect((await approval(ids[kind])).status).toBe("revoked");
    expect(sent(mail, args[kind])).toEqual([]);
  });

  test("the vote of someone who was removed no longer counts", async () => {
    expect((await gateway.approve(ids.halfway, "eli")).status).toBe("pending");
    expect((await gateway.approve(ids.halfway, "fay")).status).toBe("approved");
  });

  test("a held call that is now allowed runs, under the new rule", async () => {
    const { status, certificates } = await held.heldFreed;
    expect(status).toBe("EXECUTED");
    expect((await certified(gateway, "mcp_execution", certificates[0])).policy.rule).toBe("heldFreed");
    expect(sent(mail, args.heldFreed)).toHaveLength(1);
  });

  test("the held call of an agent that was removed does not run", async () => {
    await gateway.approve(ids.fired);
    expect(await held.fired).toMatchObject(blocked("policy_denied"));
    expect(sent(mail, args.fired)).toEqual([]);
  });
});
