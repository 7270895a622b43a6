import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { verifyEvidence } from "onceover";
import { beforeAll, expect, test } from "vitest";
import { Secrets } from "../../gateway/secrets/secrets.ts";
import { startRecorder } from "../fixtures/recorder.js";
import { startReceiver } from "../notify/receiver.js";
import { eventually } from "../support/eventually.js";
import { startGateway } from "../support/gateway.js";
import { connect } from "../upstream/harness.js";
import { startAuthority } from "../upstream/servers/authority.js";

const TOLD = "s3cret-of-the-teller";
const MAIL_TOKEN = "s3cret-of-the-mail";
let gateway, mail, slack, hook, config;

beforeAll(async () => {
  [mail, slack, hook] = await Promise.all([
    startRecorder(),
    startReceiver(() => ({ body: { ok: true, ts: "1" } })),
    startReceiver(),
  ]);
  config = {
    logLevel: "debug",
    mcpServers: {
      teller: {
        command: process.execPath,
        args: [fileURLToPath(new URL("teller.js", import.meta.url))],
        env: { TOLD: "${TOLD}" },
      },
      mail: {
        ...mail.config,
        headers: { Authorization: "Bearer ${MAIL_TOKEN}" },
        redact: { paths: ["ssn"], patterns: true },
      },
    },
    rules: [{ tools: ["mail/send"], action: "approve" }],
    default: "allow",
    notify: {
      team: {
        type: "slack",
        apiUrl: slack.url,
        botToken: "xoxb-for-tests",
        signingSecret: "0123456789abcdef",
        channel: "C1",
      },
      hook: { type: "webhook", url: hook.url, secret: `whsec_${"abcd".repeat(8)}` },
    },
  };
  gateway = await startGateway(config, { env: { TOLD, MAIL_TOKEN } });
});

const saying = (text) => JSON.stringify({ content: [{ text, type: "text" }] });
const outcomeOf = async ({ decision }) =>
  (await gateway.api("dana").get(`/certificates/${decision.certificates.at(-1)}`)).body;

test("a result is redacted before it is hashed and stored, and its certificate says so", async () => {
  const call = () =>
    gateway.call(
      "mail__raw",
      { result: saying(`${MAIL_TOKEN} ${TOLD}`) },
      { meta: { "onceover/idempotency_key": "k" } },
    );
  const [first, replay] = [await call(), await call()];
  const delivered = saying("[REDACTED] [REDACTED]");
  expect(first.result).toMatchObject(JSON.parse(delivered));
  expect([replay.decision.replayed, replay.result.content[0].text]).toEqual([true, "[REDACTED] [REDACTED]"]);
  const certificate = await outcomeOf(first);
  const digest = createHash("sha256").update(`{"kind":"result","result":${delivered}}`).digest("hex");
  expect(certificate.content).toMatchObject({ redacted: true, result_digest: `sha256:${digest}` });
  const keys = (await gateway.api().get("/keys")).body;
  expect((await verifyEvidence("mcp_outcome", certificate, { keys })).valid).toBe(true);
  expect(mail.calls[0].headers.authorization).toBe(`Bearer ${MAIL_TOKEN}`);
});

test("a result with no secret is not marked", async () => {
  expect((await outcomeOf(await gateway.call("mail__read"))).content).not.toHaveProperty("redacted");
});

test("an error is redacted, and so are the server's own paths and patterns", async () => {
  const error = JSON.stringify({
    code: 1,
    message: `${gateway.token("dana")} ghp_${"a".repeat(36)}`,
    data: { ssn: 5, id: 6 },
  });
  expect((await gateway.call("mail__raw", { error })).error).toMatchObject({
    message: "[REDACTED] [REDACTED]",
    data: { ssn: "[REDACTED]", id: 6 },
  });
});

test.each([
  ["tools/list", {}],
  ["resources/read", { uri: "file:///a" }],
  ["prompts/get", { name: "a" }],
  ["resources/list", {}],
])("the answer to %s is redacted", async (method, params) => {
  expect((await gateway.rpc(method, params, { server: "teller" })).text).toContain("<[REDACTED]>");
});

test("progress and log messages are redacted, and a log line is redacted before it is cut", async () => {
  const { messages } = await gateway.call("teller__tell", {}, { meta: { progressToken: 1 } });
  const told = messages.filter(({ method }) => method).map(({ params }) => params.message ?? params.data);
  expect(told).toEqual(["<[REDACTED]>", "<[REDACTED]>"]);
  await eventually(() => expect(gateway.log).toContain("x<[REDACTED"));
  expect(gateway.log).not.toContain("s3cret");
});

test("Slack gets a link in place of a call that holds a secret, and no notification holds one", async () => {
  const { decision } = await gateway.call("mail__send", { body: TOLD });
  const { body } = await slack.waitFor(({ raw }) => raw.includes(decision.approval_id));
  expect(body.blocks.at(-1).elements.map(({ action_id }) => action_id)).toEqual(["deny", "open"]);
  const second = await gateway.call("mail__send", {}, { meta: { "onceover/session_id": TOLD } });
  for (const receiver of [slack, hook]) {
    expect((await receiver.waitFor(({ raw }) => raw.includes(second.decision.approval_id))).raw).toContain(
      "[REDACTED]",
    );
    expect(receiver.posts.map(({ raw }) => raw).join()).not.toContain("s3cret");
  }
});

test("a reload adds its secrets, in the gateway's own log lines too, and keeps the old ones", async () => {
  const named = { "s3cret-rotated": { command: "no-such-program", env: { API_KEY: "s3cret-rotated" } } };
  gateway.rewrite({ ...config, mcpServers: { mail: config.mcpServers.mail, ...named } });
  await eventually(() => expect(gateway.log).toContain("the config was reloaded"));
  const { result } = await gateway.call("mail__raw", { result: saying(`s3cret-rotated ${TOLD}`) });
  expect(result.content[0].text).toBe("[REDACTED] [REDACTED]");
  expect(gateway.log).toContain("no sandbox for [REDACTED]");
  expect(gateway.log).not.toContain("s3cret");
});

test("a token that OAuth issued is a secret", async () => {
  const [authority, secrets] = [await startAuthority(), new Secrets()];
  await connect(
    { url: authority.url, oauth: { grant: "client_credentials", clientId: "gateway", clientSecret: "right-secret" } },
    { secrets },
  );
  expect([...authority.tokens].map((token) => secrets.redactText(token))).toEqual(["[REDACTED]"]);
});
