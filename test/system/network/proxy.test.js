/** Only the proxy can reach the servers' names, so whatever is heard by one of them has come through it. */
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { temporaryDir } from "../../support/cleanup.js";
import { eventually } from "../../support/eventually.js";
import { startGateway } from "../../support/gateway.js";
import { beforeTool, runHook, workplace } from "../../support/hook.js";
import { freePort, listen, request } from "../../support/http.js";
import { mustRun, startBin } from "../../support/process.js";
import { describeSandbox } from "../../support/sandbox.js";
import { startAuthority } from "../../support/servers/authority.js";
import { script } from "../../support/servers/commands.js";
import { behindProxy, PROXY_PASSWORD, startForwardProxy } from "../../support/servers/forward-proxy.js";
import { startReceiver } from "../../support/servers/receiver.js";
import { startRecorder } from "../../support/servers/recorder.js";
import { startSocketSlack } from "../../support/servers/slack.js";
import { startTelegram } from "../../support/servers/telegram.js";

const UNSET = Object.fromEntries(
  ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"].flatMap((name) => [[name], [name.toLowerCase()]]),
);
let proxy, gateway, mail, webhook, slack, telegram, issuer, publicUrl, outside;

async function startIssuer() {
  const heard = [];
  const server = createServer(({ url: path }, response) => {
    heard.push(path);
    const endpoints = {
      authorization_endpoint: `${url}/login`,
      token_endpoint: `${url}/token`,
      jwks_uri: `${url}/keys`,
    };
    const body = { issuer: url, ...endpoints, keys: [] };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  const url = behindProxy((await listen(server)).url, "issuer");
  return { url, heard };
}

beforeAll(async () => {
  [proxy, mail, webhook, slack, telegram, issuer] = await Promise.all([
    startForwardProxy(),
    startRecorder(),
    startReceiver(),
    startSocketSlack({ Udana: "dana" }),
    startTelegram(),
    startIssuer(),
  ]);
  const webApi = slack.answer;
  slack.answer = (post) => {
    const { body } = webApi(post);
    return { body: { ...body, url: body.url && behindProxy(body.url, "socket") } };
  };
  const wiki = await startAuthority({ knownAs: (url) => behindProxy(url, "wiki") });
  const address = `127.0.0.1:${await freePort()}`;
  publicUrl = behindProxy(`http://${address}`, "gateway");
  outside = { ...UNSET, HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: proxy.caFile, ONCEOVER_URL: publicUrl };
  const dir = temporaryDir();
  writeFileSync(join(dir, "network.env"), `HTTP_PROXY=${proxy.url}\nNODE_EXTRA_CA_CERTS=${proxy.caFile}\n`);
  const config = {
    listen: address,
    publicUrl,
    envFile: "network.env",
    logLevel: "debug",
    sso: { issuer: issuer.url, approvers: { clientId: "console", groups: ["staff"] } },
    approvers: { dana: { admin: true, sso: false } },
    mcpServers: {
      secure: { url: behindProxy(mail.url, "mail") },
      plain: { url: behindProxy(mail.url, "mail", false) },
      local: mail.config,
      barred: { url: "https://barred.test/mcp" },
      misnamed: { url: behindProxy(mail.url, "not.covered") },
      wiki: {
        url: wiki.url,
        oauth: { grant: "client_credentials", clientId: "gateway", clientSecret: "right-secret" },
      },
      child: script("probe"),
      "claude-code": { type: "external" },
    },
    notify: {
      hook: { type: "webhook", url: behindProxy(webhook.url, "hook"), secret: `whsec_${btoa("s".repeat(32))}` },
      slack: { ...slack.config, apiUrl: behindProxy(slack.url, "slack") },
      phone: { ...telegram.config(7, { 7: "dana" }), apiUrl: behindProxy(telegram.url, "telegram") },
    },
    rules: [{ tools: ["local/send"], action: "approve" }],
    default: "allow",
  };
  gateway = await startGateway(config, { dir, env: { ...UNSET, https_proxy: proxy.url } });
});

const serverNamed = async (name) =>
  (await gateway.api("dana").get("/servers")).body.items.find((server) => server.name === name);

test("servers and their OAuth are reached by a tunnel or in plain, and loopback directly", async () => {
  for (const tool of ["secure__send", "plain__send", "wiki__instance"])
    expect((await gateway.call(tool, { to: tool })).decision.status).toBe("EXECUTED");
  expect(mail.calls.map(({ headers }) => headers["proxy-authorization"])).toEqual([undefined, undefined]);
  expect((await serverNamed("local")).state).toBe("ready");
  expect(proxy.asked).toEqual(expect.arrayContaining(["CONNECT mail.corp.test", "POST mail.corp.test"]));
  expect(proxy.asked.join()).not.toContain("127.0.0.1");
});

test("a proxy's refusal is named, and a certificate is still checked inside a tunnel", async () => {
  expect((await serverNamed("barred")).error).toContain("PROXY_HTTP_403");
  expect((await serverNamed("misnamed")).error).toContain("ERR_TLS_CERT_ALTNAME_INVALID");
});

test("webhooks, Slack, its socket and Telegram", async () => {
  await gateway.call("local__send", { to: "ann" });
  await webhook.waitFor(Boolean);
  await slack.waitFor(({ path }) => path === "/chat.postMessage");
  await slack.send({ type: "other" });
  await eventually(() => telegram.called("sendMessage").length > 0);
  expect(proxy.asked).toContain("CONNECT socket.corp.test");
});

test("the identity provider's metadata and token endpoint", async () => {
  const host = new URL(publicUrl).host;
  const { headers } = await request(`${gateway.url}/console/sign-on`, { headers: { host } });
  const state = new URL(headers.location).searchParams.get("state");
  const cookie = headers["set-cookie"].map((line) => line.split(";")[0]).join("; ");
  await request(`${gateway.url}/console/sign-on/callback?code=any&state=${state}`, { headers: { host, cookie } });
  expect(issuer.heard).toContain("/token");
});

test("the command line, the bridge and the hook", async () => {
  const listed = await gateway.cli("approvals", "list", "--json", { env: outside });
  expect(JSON.parse(listed.stdout)).toHaveProperty("items");
  const bridge = startBin("onceover", ["connect", `${publicUrl}/mcp`], {
    env: { ...outside, ONCEOVER_TOKEN: gateway.token("coder") },
  });
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "client", version: "1" } };
  bridge.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`);
  await eventually(() => bridge.stdout.endsWith("\n") || bridge.stderr);
  expect(bridge.stderr).toBe("");
  expect(JSON.parse(bridge.stdout)).toHaveProperty("result");
  const { home, cwd } = workplace();
  const event = beforeTool(cwd, "Bash", { command: "ls" });
  expect(await runHook(gateway, "claude-code", event, { home, env: outside })).toMatchObject({
    code: 0,
    denial: undefined,
  });
});

test("the gateway's client ID metadata document names itself and its callbacks", async () => {
  const path = "/.well-known/oauth-client/wiki";
  expect((await request(gateway.url + path)).body).toMatchObject({
    client_id: publicUrl + path,
    redirect_uris: ["http://127.0.0.1/callback", `${publicUrl}/console/accounts/wiki/callback`],
    token_endpoint_auth_method: "none",
  });
});

test("the API client by way of HTTP_PROXY", async () => {
  const env = { ...UNSET, HTTP_PROXY: proxy.url, ONCEOVER_URL: publicUrl.replace("https", "http") };
  expect(JSON.parse((await gateway.cli("approvals", "list", "--json", { env })).stdout)).toHaveProperty("items");
  expect(proxy.asked).toContain("GET gateway.corp.test");
});

test("a command reaches an https gateway with no proxy, and only with a certificate that it trusts", async () => {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(temporaryDir(), name));
  const words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=gateway".split(" ");
  await mustRun("openssl", [...words, "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]);
  const tokens = [];
  const server = createSecureServer({ cert: readFileSync(cert), key: readFileSync(key) }, ({ headers }, response) => {
    tokens.push(headers.authorization);
    response.end('{"items":[],"next":null}');
  });
  const ONCEOVER_URL = (await listen(server)).url.replace("http", "https");
  const list = (more) => gateway.cli("approvals", "list", "--json", { env: { ...UNSET, ONCEOVER_URL, ...more } });
  expect((await list()).stdout).toMatch(/self.signed certificate/);
  expect(tokens).toEqual([]);
  expect(JSON.parse((await list({ NODE_EXTRA_CA_CERTS: cert })).stdout).items).toEqual([]);
  expect(tokens).toEqual([expect.stringMatching(/^Bearer /)]);
});

test("a wrong password is named as the proxy's refusal, and not shown", async () => {
  const HTTPS_PROXY = proxy.url.replace("ann:", "ann:wrong-");
  const { stderr } = await gateway.cli("approvals", "list", { env: { ...outside, HTTPS_PROXY } });
  expect(stderr).toContain("the proxy answered HTTP 407");
  expect(stderr).not.toContain("wrong-");
});

test("a child is given the proxy and the CA, and the password reaches neither the agent nor the log", async () => {
  const { result, text } = await gateway.call("child__env");
  const shown = proxy.url.replace(encodeURIComponent(PROXY_PASSWORD), "[REDACTED]");
  expect(JSON.parse(result.content[0].text)).toMatchObject({
    HTTPS_PROXY: shown,
    http_proxy: shown,
    NO_PROXY: "localhost,127.0.0.1,::1",
    NODE_EXTRA_CA_CERTS: proxy.caFile,
  });
  for (const secret of [PROXY_PASSWORD, encodeURIComponent(PROXY_PASSWORD), btoa(`ann:${PROXY_PASSWORD}`)])
    expect(text + gateway.log).not.toContain(secret);
});

describeSandbox("a sandbox", () => {
  test("has the proxy and the CA only if it has the network", async () => {
    const sandboxed = (network) => ({ ...script("probe"), sandbox: { network } });
    gateway.rewrite({
      ...gateway.config,
      mcpServers: { local: mail.config, online: sandboxed(true), offline: sandboxed(false) },
    });
    await gateway.kill("SIGHUP");
    await eventually(() => serverNamed("offline"));
    const answer = async (tool, args) => (await gateway.call(tool, args)).result.content[0].text;
    expect(await answer("online__env")).toContain("HTTPS_PROXY");
    expect(await answer("online__read", { path: proxy.caFile })).toContain("BEGIN CERTIFICATE");
    expect(await answer("offline__env")).not.toMatch(/PROXY|CA_CERTS/i);
  });
});
