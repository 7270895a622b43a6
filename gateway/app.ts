/** Builds the rooms, gives each only what it uses, and takes them apart again in the right order. */
import type { AddressInfo } from "node:net";
import type { Logger } from "pino";
import type { Rulebook } from "../sdk/core/kernel.ts";
import { codeOf, ConfigError, messageOf } from "../sdk/errors.ts";
import { actionsOf } from "../sdk/features/actions.ts";
import { refuseForgottenSpending } from "../sdk/features/budget-rename.ts";
import { callsOf } from "../sdk/features/calls.ts";
import { clientConnectionsOf } from "../sdk/features/client-connections.ts";
import { openAuthority } from "../sdk/features/open-authority.ts";
import { pinsOf } from "../sdk/features/pins.ts";
import { queriesOf } from "../sdk/queries/queries.ts";
import { refreshSlackMessages } from "../sdk/store/slack-messages.ts";
import { withContext } from "../sdk/with-context.ts";
import { within } from "../sdk/within.ts";
import type { PrepareTicket } from "./api/hooks.ts";
import { keepEndingConnections } from "./auth/connections/upkeep.ts";
import { ConnectionWatch } from "./auth/connections/watch.ts";
import * as passTable from "./auth/pass-table.ts";
import { endPassesOnReload } from "./auth/passes.ts";
import { signedOn } from "./auth/signed-on.ts";
import { accessHoldersOf } from "./config/access.ts";
import { whoIsObserved } from "./config/people.ts";
import type { Settings } from "./config/settings.ts";
import { oauthTerms, signOnIdOf } from "./config/sso.ts";
import { unmatchedContracts } from "./contracts/unmatched.ts";
import { startNotifier } from "./notify/notifier.ts";
import * as outboxTable from "./notify/outbox.ts";
import { keepReadingBack } from "./relay/confirm.ts";
import type { Relay } from "./relay/relay.ts";
import { approveCallAgain, editCall } from "./relay/stored-calls.ts";
import { findTarget } from "./relay/target.ts";
import { Tasks } from "./relay/tasks.ts";
import type { Lifetime, Room } from "./room.ts";
import { Secrets } from "./secrets/secrets.ts";
import type { Gateway } from "./serve/gateway.ts";
import { createHttpServer, type Doors } from "./serve/http.ts";
import { watchSockets } from "./serve/sockets.ts";
import { Trust } from "./trust/trust.ts";
import { fileSystemOf } from "./upstream/file-system.ts";
import { tokenStoreOf } from "./upstream/oauth/token-store.ts";
import { exposuresOf } from "./upstream/sandbox/exposure.ts";
import { Upstreams } from "./upstream/upstreams.ts";
import { Accounts } from "./upstream/users/accounts.ts";

export async function startGateway(
  settings: Settings,
  log: Logger,
  secrets = new Secrets(),
  {
    beforeListening,
    prepareTicket,
  }: { beforeListening?: () => unknown; prepareTicket?: PrepareTicket | undefined } = {},
): Promise<Gateway> {
  const authority = await openAuthority({ ...settings, rulebook: rulebookOf(settings, secrets), log });
  // These stay here. A room gets functions that use them, and so can neither sign nor run SQL of its own choosing.
  const { database, clock, keyring } = authority;
  const { vault } = keyring;
  const queries = queriesOf(authority);
  const actions = actionsOf(authority);
  const passes = withContext(database, passTable);
  const connections = clientConnectionsOf(authority);
  const identities = { vault, passes, connections, connectionWatch: new ConnectionWatch(connections, clock) };
  const outbox = withContext(database, outboxTable);
  const accounts = new Accounts(database, vault);
  const lifetime: Lifetime = {
    gatewayId: authority.lease.gatewayId,
    closed: authority.closed,
    get draining() {
      return authority.draining;
    },
  };
  const upstreams = new Upstreams({ log, secrets, accounts, tokens: tokenStoreOf(database, vault) });
  const trust = new Trust({ log, vault, lifetime, pins: pinsOf(authority) }, upstreams);

  function room<Parts>(parts: Parts): Room & Parts {
    return {
      ...parts,
      log,
      clock,
      get settings() {
        return settings;
      },
    };
  }

  const relay: Relay = room({
    calls: callsOf(authority),
    queries,
    vault,
    lifetime,
    upstreams,
    trust,
    secrets,
    tasks: new Tasks(),
    reloads: new Set(),
    withdrawals: new Set(),
    running: new Set(),
  });
  const auth = room(identities);
  const users = room({ ...identities, accounts, upstreams });
  const notify = { queries, secrets, outbox, ...withContext(database, { refreshSlackMessages }) };
  const storedCalls = withContext({ relay, actions }, { editCall, approveCallAgain });
  const review = { auth, users, queries, actions, trust, storedCalls };
  const builtinTools = room({ queries, upstreams, ...withContext(relay, { findTarget }) });
  const doors: Doors = {
    mcp: { relay, auth, builtinTools },
    api: room({ ...review, relay, upstreams, prepareTicket }),
    console: room(review),
    slack: room({ ...notify, actions }),
  };
  const serve = room({
    lifetime,
    secrets,
    queries,
    upstreams,
    trust,
    outbox,
    running: relay.running,
    ...withContext(database, { refuseForgottenSpending }),
  });

  function dropWithdrawn(): void {
    for (const drop of relay.withdrawals) drop();
  }

  function apply(next: Settings): void {
    secrets.adopt(next.secrets);
    settings = next;
    authority.rulebook = rulebookOf(next, secrets);
    log.level = next.logLevel;
    for (const { servers, message } of exposuresOf(next)) log.warn({ servers }, message);
    const agents = whoIsObserved(next);
    if (agents)
      log.warn({ agents }, "observe mode: calls run whatever the rules say, but for those with enforce: true");
    upstreams.configure(
      [...next.servers.values()].filter((server) => server.type !== "external"),
      next.limits,
    );
    trust.configure(next);
    void upstreams.firstTries().then(() => warnOfUnmatchedContracts(relay));
    dropWithdrawn();
    for (const reloaded of relay.reloads) reloaded();
    // A waiting call meets the new rules now, not when its hold ends.
    authority.approvalWaiters.wakeAll();
  }

  apply(settings);
  void keepReadingBack(relay);
  endPassesOnReload(auth, relay.reloads);
  void keepEndingConnections(auth, lifetime.closed, dropWithdrawn);
  const notifier = await startNotifier(doors.slack);
  const app = createHttpServer(serve, doors);
  const flushed = watchSockets(app.server);

  async function finishRunning(): Promise<void> {
    while (relay.running.size > 0) await Promise.allSettled(relay.running);
  }

  async function stop(): Promise<void> {
    authority.draining = true;
    authority.approvalWaiters.wakeAll();
    // An answer that the database has not taken yet exists nowhere else, though its caller may have stopped waiting.
    const recorded = finishRunning().then(() => Promise.allSettled(authority.recording));
    await within(settings.drain, recorded);
    // Whatever still runs is cut off here, and has a moment to record and tell that its outcome is unknown.
    await upstreams.close();
    await within(2000, finishRunning());
    await within(5000, flushed());
    await Promise.all([app.close(), notifier.stop()]);
    await authority.close();
  }

  try {
    beforeListening?.();
    await app.listen({ ...settings.listen });
  } catch (error) {
    await stop();
    const { host, port } = settings.listen;
    const why =
      codeOf(error) === "EADDRINUSE" ? "something else listens there; stop it, or change `listen`" : messageOf(error);
    throw new ConfigError(`cannot listen on ${host}:${port}: ${why}`, "cannot_listen");
  }

  /** The database may be away. Upkeep then tries again, and no call or vote is certified ahead of this. */
  function recordAccess(): Promise<boolean> {
    authority.access.adopt(accessHoldersOf(settings, vault));
    return authority.access.tryToCertify();
  }

  function reload(next: Settings): void {
    apply(next);
    if (!next.refusal?.isUnfinished) void recordAccess();
  }

  // Only now: a gateway that cannot listen has let nobody in.
  await recordAccess();
  const { address, port } = app.server.address() as AddressInfo;
  const host = address === "0.0.0.0" || address === "::" ? "127.0.0.1" : address;
  return { url: `http://${host.includes(":") ? `[${host}]` : host}:${port}`, room: serve, auth, apply: reload, stop };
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
    fileSystemOf: (name, attributesJson) => fileSystemOf(servers.get(name), attributesJson),
    ratesOf: (call) => ({
      agent: (agents.get(call.principal_id) ?? oauthTerms(sso, call.principal_id))?.rateLimit,
      server: servers.get(call.server)?.rateLimit,
    }),
    signOnIdOf: (person) => signOnIdOf(sso, person),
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
