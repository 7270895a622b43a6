/**
 * One payment, as an impatient agent and its approvers see it through. They do not heed "do not retry", and they
 * write down all that they are told.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { intentOf } from "./intent.js";
import { randomOf } from "./random.js";
import { AGENTS, SERVERS, TOOL } from "./setup.js";

const MAX_TRIES = 40;
const MEMOS = ["rent", "Miete für März", "请付款", 'a "quoted"\nline', "\u0000", "💸"];

export class Job {
  #world;
  #random;
  #server;
  #agent;
  #args;
  #stragglers = [];

  /** `world` has the `seed`, the `replicas`, the journal of what was `told`, `onGrant()` and `isOver()`. */
  constructor(world, number) {
    const random = (this.#random = randomOf(world.seed, `job ${number}`));
    this.#world = world;
    this.#server = random.chance(0.1) ? "vault" : "bank";
    this.#agent = random.chance(0.05) ? "waiter" : random.pick(AGENTS);
    this.#args = { number, cents: random.between(1, 1e6), memo: random.pick(MEMOS) };
  }

  async run() {
    // A call that was provably not sent is asked for anew, under another approval.
    for (let round = 0; round < 3 && (await this.#round()) === "NOT_DISPATCHED"; round++);
    await Promise.all(this.#stragglers);
  }

  async #round() {
    const random = this.#random;
    const id = await this.#insist((replica) => this.#ask(replica));
    if (!id) return undefined;
    if (this.#agent === "waiter") this.#stragglers.push(...this.#burst(id, 2));
    for (const approver of SERVERS[this.#server].approvers) {
      const status = await this.#insist((replica) => this.#vote(replica, approver, id));
      if (status === undefined || status === "expired") return undefined;
    }
    if (random.chance(0.03)) await this.#call(this.#best(), "named", id, { ...this.#args, cents: 1e9 });
    if (random.chance(0.01)) this.#stragglers.push(this.#revoke(id));

    let width = random.chance(0.15) ? random.between(2, 3) : 1;
    const status = await this.#insist(async () => {
      const attempts = this.#burst(id, width);
      width = 2;
      this.#stragglers.push(...attempts);
      return Promise.any(attempts.map(async (attempt) => (await attempt) ?? Promise.reject())).catch(() => undefined);
    });
    if (status !== "EXECUTED") await Promise.all(this.#burst(id, 3));
    else if (random.chance(0.1)) await Promise.all(this.#burst(id, 1));
    return status;
  }

  /** Tries until there is an answer to act on. */
  async #insist(attempt) {
    for (let tries = 1; tries <= MAX_TRIES && !this.#world.isOver(); tries++) {
      const answer = await attempt(this.#best());
      if (answer !== undefined) return answer;
      await sleep(Math.min(10 * 2 ** tries, 1000));
    }
    return undefined;
  }

  #best() {
    return this.#world.replicas.ranked(this.#random)[0];
  }

  /** The same call to several replicas at once, in any of the three ways. Each gives a final status, or undefined. */
  #burst(id, width) {
    const replicas = this.#world.replicas.ranked(this.#random).slice(0, width);
    return replicas.map(async (replica) => {
      const decision = await this.#call(replica, this.#random.pick(["repeated", "named", "resumed"]), id);
      const waits = decision?.status === "PENDING" && decision.approval_id === id;
      return waits ? undefined : decision?.status;
    });
  }

  #send(replica, who, path, body) {
    return this.#world.replicas.send(replica, who, path, body, this.#random.between(1000, 6000));
  }

  async #ask(replica) {
    if (this.#agent !== "waiter" && this.#random.chance(0.2))
      return (await this.#call(replica, "repeated"))?.approval_id;
    const call = { server: this.#server, tool: TOOL, arguments: this.#args };
    const { status, body } = await this.#send(replica, this.#agent, "/api/v1/approvals", call);
    return status === 200 || status === 201 ? body.id : undefined;
  }

  async #vote(replica, approver, id) {
    const { told, onGrant } = this.#world;
    const path = `/api/v1/approvals/${id}`;
    const intent = intentOf(TOOL, this.#args);
    // Written first: a vote may count though its answer never comes.
    told.add({ voted: id, approver, server: this.#server, intent });
    let answer = await this.#send(replica, approver, `${path}/approve`, { intent_digest: intent });
    if (answer.status === 409) answer = await this.#send(replica, approver, path);
    if (answer.status !== 200) return undefined;
    const { status, votes, grant } = answer.body;
    told.add({ certificates: [...votes.map(({ certificate }) => certificate), ...(grant ? [grant] : [])] });
    if (grant && approver === SERVERS[this.#server].approvers.at(-1)) onGrant();
    return status;
  }

  async #revoke(id) {
    const { status } = await this.#send(this.#best(), "dana", `/api/v1/approvals/${id}/revoke`, {});
    if (status === 200) this.#world.told.add({ revoked: id });
  }

  /** Gives the decision, unless there was none or it only says that something is down. */
  async #call(replica, manner, id, args = this.#args) {
    const _meta = manner === "named" ? { "onceover/approval_id": id } : undefined;
    const params =
      manner === "resumed"
        ? { name: "onceover__resume", arguments: { approval_id: id } }
        : { name: `${this.#server}__${TOOL}`, arguments: args, _meta };
    const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
    const result = (await this.#send(replica, this.#agent, "/mcp", request)).body?.result;
    const decision = result?._meta?.["onceover/decision"];
    if (decision) {
      const receipt = decision.status === "EXECUTED" ? Number(result.content[0].text.split(" ")[1]) : undefined;
      this.#world.told.add({ ...decision, intent: intentOf(TOOL, args), receipt });
    }
    if (decision && !decision.reason_codes.some((code) => code.endsWith("_unavailable"))) return decision;
    this.#world.replicas.shun(replica);
    return undefined;
  }
}
