/** A gateway with 1,000 tools and 200 rules, all in use, beside one with one of each. */
import { newOrder } from "../rig/caller.js";
import * as start from "../rig/contenders.js";
import { alternate } from "../rig/drive.js";

const TOOLS = 1000;
const RULES = 200;
const nameOf = (index) => (index === 0 ? "book" : `tool_${index}`);

export async function catalog(pace) {
  const rules = Array.from({ length: RULES }, (_, rule) => ({
    ...start.RULES[0],
    name: `rule-${rule}`,
    tools: Array.from({ length: TOOLS / RULES }, (_, nth) => `*/${nameOf(nth * RULES + rule)}`),
  }));
  const open = async (tools, config) => {
    const servers = { http: { url: (await start.upstream(tools)).url } };
    return (await start.onceover(servers, await start.postgres(), config)).on("http");
  };
  const [small, large] = [await open(1), await open(TOOLS, { rules })];
  let calls = 0;
  const work = () => large.caller.call(newOrder(), nameOf(calls++ % TOOLS));
  return alternate({ small, large: { ...large, work } }, { ...pace, atOnce: 32 });
}
