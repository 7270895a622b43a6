import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../../gateway/config/load.ts";
import { withdrawCredentials } from "../../../gateway/config/withdraw.ts";
import { hearsOf } from "../../../gateway/notify/routing.ts";
import { mayVote } from "../../../sdk/policy/quorum.ts";
import { termsAfter } from "../../../sdk/policy/reach.ts";
import { temporaryDir } from "../../support/cleanup.js";

const bot = "type: telegram, botToken: '1:abc'";

function load(rules, notify = `{team: {${bot}, chat: -1, users: {11: dana}}, pager: {${bot}, chat: "-2"}}`) {
  const file = join(temporaryDir(), "onceover.yaml");
  const people = "approvers: {dana: {token: token-of-dana}, olly: {token: token-of-olly}}";
  writeFileSync(file, `${people}\nnotify: ${notify}\nrules: [${rules}]`);
  return loadSettings(file, {});
}

test.each([
  ["notify: [taem]", /notify\[0\].*no receiver "taem".*team/],
  ["escalate: {after: 1m, notify: [pgaer]}", /no receiver "pgaer"/],
  ["approvers: [dana], escalate: {after: 1m, approvers: [oly]}", /no approver or group "oly"/],
  ["escalate: {after: 1h}", /after.*must be below ttl/],
  ["ttl: 5m, remind: 5m", /remind.*must be below ttl/],
  ["escalate: {after: 1m, approvers: [olly]}", /adds nobody/],
])("a rule with %s is refused", (keys, message) => {
  expect(() => load(`{action: approve, ${keys}}`)).toThrow(message);
});

test.each([
  ["{a: {type: slack, botToken: b, channel: C}}", /needs an appToken/],
  [`{a: {${bot}, chat: "@ops"}}`, /numeric id/],
  [`{a: {${bot}, chat: 1, users: {"@dana": dana}}}`, /numeric user ids/],
  ["{a: {type: desktop, command: notify-send}}", /absolute path/],
])("the receivers %s are refused", (notify, message) => {
  expect(() => load("", notify)).toThrow(message);
});

test("a receiver that rules only escalate to hears of nothing else, unless it is the only one", () => {
  const rule = "{name: late, action: approve, escalate: {after: 1m, notify: [pager]}}";
  const told = (settings, event, waited_ms, name = "late") => {
    const room = { settings, queries: { shownRuling: () => undefined } };
    const approval = { status: "pending", rule: name, waited_ms };
    return [...settings.receivers.values()]
      .filter((each) => hearsOf(room, each, event, approval))
      .map((each) => each.name);
  };
  expect(told(load(rule), "approval.requested", 0)).toEqual(["team"]);
  expect(told(load(rule), "approval.requested", 0, "default")).toEqual(["team"]);
  expect(told(load(rule), "approval.escalated", 60_000)).toEqual(["team", "pager"]);
  expect(told(load(rule, `{pager: {${bot}, chat: 1}}`), "approval.requested", 0)).toEqual(["pager"]);
});

test("escalating adds people at `after`, and separateDuties still bars one", () => {
  const terms = { approvers: ["dana"], quorum: 1, escalate: { after: 1000, approvers: ["olly"] } };
  const olly = { name: "olly", groups: [] };
  expect([999.9, undefined, 1000].map((waited) => mayVote(termsAfter(terms, waited), olly))).toEqual([
    false,
    false,
    true,
  ]);
  expect(mayVote(termsAfter({ ...terms, excluded: "olly" }, 1000), olly)).toBe(false);
});

test("a refused edit that changes a bot's token takes its users away", () => {
  const usersWith = (botToken) => {
    const written = { notify: { team: { botToken, chat: -1, users: { 11: "dana" } } } };
    return withdrawCredentials(load(""), written).receivers.get("team").users;
  };
  expect([usersWith("1:abc"), usersWith("1:new")]).toEqual([{ 11: "dana" }, {}]);
});
