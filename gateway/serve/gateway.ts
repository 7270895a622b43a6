/** Puts the rooms together into a running gateway, and takes them apart again in the right order. */
import type { AddressInfo } from "node:net";
import type { Logger } from "pino";
import type { Rulebook } from "../../sdk/authority/authority.ts";
import { openAuthority } from "../../sdk/authority/open.ts";
import { codeOf, ConfigError, messageOf } from "../../sdk/errors.ts";
import { InFlight } from "../../sdk/in-flight.ts";
import { within } from "../../sdk/within.ts";
import { signedOn } from "../auth/signed-on.ts";
import type { Settings } from "../config/settings.ts";
import { oauthTerms } from "../config/sso.ts";
import { unmatchedContracts } from "../contracts/unmatched.ts";
import { startNotifier } from "../notify/notifier.ts";
import { Pace } from "../relay/pace.ts";
import type { Relay } from "../relay/relay.ts";
import { Tasks } from "../relay/tasks.ts";
import { Trust } from "../trust/trust.ts";
import { Secrets } from "../secrets/secrets.ts";
import { exposuresOf } from "../upstream/sandbox/exposure.ts";
import { Upstreams } from "../upstream/upstreams.ts";
import { Accounts } from "../upstream/users/accounts.ts";
import { createHttpServer } from "./http.ts";
import { watchSockets } from "./sockets.ts";
import { tokenStoreOf } from "./token-store.ts";

export interface Gateway {
  /** Where it listens. */
  readonly url: string;
  readonly relay: Relay;
  /** Puts new settings in force for every decision from now on. No call is dropped. */
  apply(settings: Settings): void;
  /** Stops taking calls, lets the running ones finish for as long as `drain` allows, and closes. */
  stop(): Promise<void>;
}

export async function startGateway(settings: Settings, log: Logger, secrets = new Secrets()): Promise<Gateway> {
  const authority = await openAuthority({ ...settings, rulebook: rulebookOf(settings, secrets), log });
  const upstreams = new Upstreams({
    log,
    secrets,
    tokens: tokenStoreOf(authority.store.database, authority.keyring.vault),
    accounts: new Accounts(authority),
  });
  const relay: Relay = {
    settings,
    authority,
    upstreams,
    trust: new Trust(authority, upstreams),
    secrets,
    log,
    tasks: new Tasks(),
    reloads: new Set(),
    running: new InFlight(),
    pace: new Pace(),
  };

  function apply(next: Settings): void {
    secrets.adopt(next.secrets);
    relay.settings = next;
    authority.rulebook = rulebookOf(next, secrets);
    log.level = next.logLevel;
    for (const { servers, message } of exposuresOf(next)) log.warn({ servers }, message);
    upstreams.configure(
      [...next.servers.values()].filter((server) => server.type !== "external"),
      next.limits,
    );
    relay.trust.configure(next);
    void upstreams.firstTries().then(() => warnOfUnmatchedContracts(relay));
    for (const reloaded of relay.reloads) reloaded();
    // A waiting call meets the new rules now, not when its hold ends.
    authority.store.approvals.wakeAll();
  }

  apply(settings);
  const notifier = await startNotifier(relay);
  const app = createHttpServer(relay);
  const flushed = watchSockets(app.server);

  async function finishRunning(): Promise<void> {
    while (relay.running.size > 0) await Promise.allSettled(relay.running);
  }

  async function stop(): Promise<void> {
    authority.draining = true;
    authority.store.approvals.wakeAll();
    // An answer that the database has not taken yet exists nowhere else, though its caller may have stopped waiting.
    const recorded = finishRunning().then(() => Promise.allSettled(authority.recording));
    await within(relay.settings.drain, recorded);
    // Whatever still runs is cut off here, and has a moment to record and tell that its outcome is unknown.
    await upstreams.close();
    await within(2000, finishRunning());
    await within(5000, flushed());
    await Promise.all([app.close(), notifier.stop()]);
    await authority.close();
  }

  try {
    await app.listen({ ...settings.listen });
  } catch (error) {
    await stop();
    const { host, port } = settings.listen;
    const why =
      codeOf(error) === "EADDRINUSE" ? "something else listens there; stop it, or change `listen`" : messageOf(error);
    throw new ConfigError(`cannot listen on ${host}:${port}: ${why}`, "cannot_listen");
  }
  const { address, port } = app.server.address() as AddressInfo;
  const host = address === "0.0.0.0" || address === "::" ? "127.0.0.1" : address;
  return { url: `http://${host.includes(":") ? `[${host}]` : host}:${port}`, relay, apply, stop };
}

/** A misspelt tool's name can show only once its server has answered. */
function warnOfUnmatchedContracts({ settings, upstreams, log }: Relay): void {
  for (const server of settings.servers.values()) {
    const tools = server.type === "external" ? [] : unmatchedContracts(upstreams, server);
    if (tools.length > 0)
      log.error({ server: server.name, tools }, "the server has no such tools, so their contracts guard nothing");
  }
}

function rulebookOf(
  { policy, agents, approvers, servers, limits, retention, sso }: Settings,
  secrets: Secrets,
): Rulebook {
  return {
    policy,
    retention,
    isSecret(text, name) {
      const server = servers.get(name);
      return secrets.shows(text, server?.type === "external" ? undefined : server?.redact);
    },
    ratesOf: (call) => ({
      agent: (agents.get(call.principal_id) ?? oauthTerms(sso, call.principal_id))?.rateLimit,
      server: servers.get(call.server)?.rateLimit,
    }),
    refusals: limits.refusals,
    nesting: limits.nesting,
    pendingApprovals: limits.pendingApprovals,
    findPerson(tenant, name, signOn) {
      if (signOn) return signedOn({ approvers, sso }, tenant, name, signOn);
      const person = approvers.get(name);
      return person?.tenant === tenant ? person : undefined;
    },
  };
}
