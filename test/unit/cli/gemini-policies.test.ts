/** The patterns for Gemini CLI's policy engine. test/system/hooks and test/system/service give them to the client itself. */
import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { requiringPolicy, sparingPolicy } from "../../../gateway/cli/hook/gemini-policies.ts";
import { SERVICE_PREFIX } from "../../../gateway/cli/hook/ticket-links.ts";

const TICKET = `${SERVICE_PREFIX}allowed-0123abcd%2D`;

function matcher(rules, tool) {
  const patterns = rules
    .filter(({ toolName, argsPattern }) => argsPattern && [toolName].flat().includes(tool))
    .map(({ argsPattern }) => RE2JS.compile(argsPattern));
  return (input) => {
    const members = Object.keys(input)
      .sort()
      .map((key) => `\0${JSON.stringify(key)}:${JSON.stringify(input[key])}\0`);
    return patterns.some((pattern) => pattern.test(`{${members.join()}}`));
  };
}

test.each([
  ["run_shell_command", "dir_path", "command"],
  ["write_file", "_onceover", "file_path"],
])("%s passes by a ticket in %s, and by nothing else in its input", (tool, key, required) => {
  const [isDenied, isSpared] = [requiringPolicy(), sparingPolicy()].map(({ rule }) => matcher(rule, tool));
  const areChecked = [requiringPolicy(), sparingPolicy()].map(({ safety_checker }) => matcher(safety_checker, "*"));
  const changed = fc
    .tuple(
      fc.nat(TICKET.length),
      fc.nat(1),
      fc.constantFrom("", "/", "/../", "%", "%25", ".", '"', "\\", "\0", "\n", "X", "a"),
    )
    .map(([at, cut, put]) => TICKET.slice(0, at) + put + TICKET.slice(at + cut));
  const decoy = fc.constantFrom(TICKET, `\0"${key}":"${TICKET}"\0`, { [key]: TICKET }, [TICKET], 1, null);
  const usual = fc.constantFrom("additional_permissions", "content", "delay_ms", "description", "is_background");
  const odd = fc.constantFrom("", "_", "A", "d", "da", "di", "dir", `${key}2`, `${key}":"${TICKET}`, `x\0"${key}`);
  const inputs = (names) => fc.dictionary(names, decoy).map((others) => ({ ...others, [required]: TICKET }));

  const property = fc.property(
    inputs(usual),
    inputs(fc.oneof(usual, odd)),
    fc.oneof(changed, decoy),
    (plain, any, value) => {
      expect([isDenied, isSpared].map((is) => is({ ...plain, [key]: TICKET }))).toEqual([false, true]);
      expect([isDenied(any), isSpared(any)]).toEqual([true, false]);
      const ticketed = { ...any, [key]: value };
      if (!isDenied(ticketed)) expect(areChecked[0](ticketed)).toBe(true);
      if (isSpared(ticketed)) expect(areChecked[1](ticketed)).toBe(true);
      const name = typeof value === "string" && value.startsWith(SERVICE_PREFIX) && value.slice(SERVICE_PREFIX.length);
      if (name !== false && /^[0-9a-z-]*%2D$/.test(name)) return;
      expect([isDenied, isSpared].map((is) => is(ticketed))).toEqual([true, false]);
    },
  );
  fc.assert(property, { seed: 17, numRuns: 200 });
});
