/** A gateway behind the provider, with people who come by different doors. */
import { createHmac } from "node:crypto";
import { createServer } from "node:http";
import { fieldOf, visitor } from "../console/visitor.js";
import { startRecorder } from "../fixtures/recorder.js";
import { startGateway } from "../support/gateway.js";
import { listen, request } from "../support/http.js";
import { CONSOLE, FORM, newBrowser, startProvider } from "./provider.js";

const account = (name, groups, more) => ({
  email: `${name}@acme.example`,
  email_verified: true,
  org: "acme",
  groups,
  ...more,
});

export const ACCOUNTS = {
  dana: account("Dana", []),
  fay: account("fay", ["finance", "everyone"]),
  gil: account("gil", ["finance"]),
  hal: account("hal", ["platform"]),
  ida: account("ida", []),
  visitor: account("visitor", ["everyone", "dana"]),
  impostor: account("dana", ["finance"], { email_verified: false }),
  rival: account("rival", ["finance"], { org: "globex" }),
  stray: account("stray", ["finance"], { org: "private" }),
  moved: account("dana", ["finance"], { org: "globex" }),
};

const SLACK = {
  type: "slack",
  botToken: "token-of-the-bot",
  signingSecret: "secret-of-the-slack-app",
  channel: "C1",
  users: { Udana: "dana", Uida: "ida" },
};

export async function startScene() {
  const [provider, mail] = await Promise.all([startProvider(ACCOUNTS), startRecorder()]);
  const slack = await listen(createServer((_, response) => response.end('{"ok":true,"channel":"C1","ts":"1.1"}')));
  const acme = { tenant: "acme" };
  const config = {
    ...provider.place,
    sso: {
      issuer: provider.issuer,
      tenants: ["acme", "globex"],
      claims: { tenant: "org" },
      approvers: { ...CONSOLE, groups: ["finance"], adminGroups: ["platform"] },
      agents: {
        scope: "tools",
        grants: ["file_write"],
        named: { "oauth:slow": { rateLimit: "1/h" }, "oauth:plain": { grants: [] } },
      },
    },
    agents: { coder: acme, danas: { ...acme, actsFor: "dana" }, hermit: { tenant: "private" } },
    approvers: {
      dana: { ...acme, sso: "dana@acme.example", groups: ["finance"], admin: true },
      eli: { ...acme, sso: false, groups: ["finance"] },
      ida: { ...acme, sso: "ida@acme.example", token: undefined },
    },
    mcpServers: {
      mail: { ...mail.config, tenants: ["acme"] },
      disk: { ...mail.config, tenants: ["acme"], export: { send: { effects: ["file_write"] } } },
      billing: { type: "external", tenants: ["acme"] },
    },
    notify: { chat: { ...acme, ...SLACK, apiUrl: slack.url } },
    rules: [
      { when: 'args.kind == "free"', action: "allow" },
      { when: 'args.kind == "pair"', action: "approve", approvers: ["finance"], quorum: 2 },
      { when: 'args.kind == "duty"', action: "approve", separateDuties: true },
    ],
  };
  return { provider, mail, config, gateway: await startGateway(config) };
}

/** Gives the gateway's answer to the callback, and the console as that browser sees it afterwards. */
export async function signOn(gateway, login, query = "") {
  const browser = newBrowser();
  const answer = await browser.open(await browser.authorize(`${gateway.url}/console/sign-on${query}`, login));
  const home = await visitor(gateway, { cookie: browser.cookie() }).get("/");
  return { answer, home, ...visitor(gateway, { cookie: browser.cookie(), csrf: fieldOf(home, "csrf") }) };
}

export const readApproval = async (gateway, id) => (await gateway.api("eli").get(`/approvals/${id}`)).body;

export async function vote(gateway, person, id) {
  return person.post(`/calls/${id}/approve`, { intent_digest: (await readApproval(gateway, id)).digests.intent });
}

export async function voteInSlack(gateway, name, id) {
  const actions = [{ action_id: "approve", value: `${id} ${(await readApproval(gateway, id)).digests.intent}` }];
  const payload = JSON.stringify({ type: "block_actions", user: { id: `U${name}` }, actions });
  const [body, now] = [new URLSearchParams({ payload }).toString(), Math.floor(Date.now() / 1000)];
  const signature = createHmac("sha256", SLACK.signingSecret).update(`v0:${now}:${body}`).digest("hex");
  const headers = {
    ...FORM,
    "content-length": body.length,
    "x-slack-request-timestamp": now,
    "x-slack-signature": `v0=${signature}`,
  };
  return request(`${gateway.url}/slack/chat`, { method: "POST", headers, body });
}

let last = 0;

/** Arguments that meet the rule for `kind`, and that no other test uses. */
export const argsOf = (kind) => ({ kind, to: `person-${++last}-of-the-test` });

export const timesRun = (mail, { to }) => mail.calls.filter((call) => JSON.stringify(call).includes(to)).length;
