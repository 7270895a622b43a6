/** All that the gateway may read. None of these decides anything, or changes a call, an approval or a rule. */
import { challengeToApprove, listPasskeys, passkeysInForce } from "../checks/passkey.ts";
import { unsealRequest } from "../core/request.ts";
import { needsPasskey, shownRequest, shownRuling } from "../features/shown-request.ts";
import { findAllowance } from "../features/allowances/revoke.ts";
import type { Authority } from "../features/authority.ts";
import { extractOf } from "../features/extract.ts";
import { mayRead, readArguments, readsAll, requireReader } from "../features/readers.ts";
import { readFeed } from "../log/feed.ts";
import { bundleOf, currentCheckpoint, proveConsistency, proveInclusion } from "../log/publish.ts";
import { findApproval, readApproval } from "../store/read-approvals.ts";
import { findExecution } from "../store/read-executions.ts";
import { hasCallsFor, readStop } from "../store/stops.ts";
import { withContext } from "../with-context.ts";
import { readAccessHistory } from "./access-history.ts";
import { viewAllowance } from "./allowance-view.ts";
import { awaitApproval } from "./await-approval.ts";
import { awaitFeed } from "./await-feed.ts";
import { readBlockStory } from "./block-story.ts";
import { countOpen } from "./count-open.ts";
import { findHolders } from "./find-holders.ts";
import { readHistory } from "./history.ts";
import { countWaiting, readInbox } from "./inbox.ts";
import { listAllowances, listApprovals, listExecutions, listStops } from "./lists.ts";
import { readSimilar, readTwin } from "./neighbours.ts";
import { overview } from "./overview.ts";
import { readPolicyTexts, readRequests, readTraces } from "./past-calls.ts";
import { searchCalls } from "./search-calls.ts";
import { viewState } from "./state-view.ts";
import { readStory } from "./story.ts";
import { tallyVotes } from "./tally.ts";
import { readFirstAttempt, readRepeat, viewUnknown } from "./unknown-view.ts";
import {
  findApprovalView,
  findExecutionView,
  readCertificateFor,
  readSession,
  viewApprovalIn,
  viewExecutions,
} from "./views.ts";

export type Queries = ReturnType<typeof queriesOf>;

export function queriesOf(authority: Authority) {
  const { database, ledger, keyring } = authority;
  return {
    ...withContext(authority, {
      findApproval,
      awaitApproval,
      viewApprovalIn,
      viewState,
      tallyVotes,
      unsealRequest,
      shownRequest,
      shownRuling,
    }),
    ...withContext(authority, { findExecution, readSession, findAllowance, viewAllowance, readStory, overview }),
    ...withContext(authority, { findApprovalView, findExecutionView, viewUnknown }),
    ...withContext(database, { readFirstAttempt, readRepeat }),
    ...withContext(authority, { listPasskeys, passkeysInForce, needsPasskey, challengeToApprove }),
    ...withContext(database, {
      readApproval,
      listApprovals,
      listExecutions,
      listAllowances,
      listStops,
      readStop,
      hasCallsFor,
    }),
    ...withContext(database, { readInbox, countWaiting, countOpen, readSimilar, readTwin }),
    ...withContext(database, { readHistory, readTraces, readRequests, readPolicyTexts }),
    ...withContext(authority, { mayRead, readsAll, requireReader, readArguments, readCertificateFor, extractOf }),
    ...withContext(authority, { viewExecutions, searchCalls, findHolders, readBlockStory }),
    ...withContext(ledger, { currentCheckpoint, bundleOf, proveInclusion, proveConsistency }),
    ...withContext(ledger, { readFeed }),
    ...withContext(authority, { awaitFeed }),
    ...withContext(database, { readAccessHistory }),
    /** Refusals past an agent's limit are only counted. An export calls this first, so that it has the counts. */
    flushRefusals: () => authority.refusals.certify(authority),
    publicKeys: () => keyring.keySet(),
    blindDigests: keyring.blinder.digests.bind(keyring.blinder),
    /** Why nothing is served, once the database is found to have been restored or altered. */
    whyHalted: () => ledger.halted,
    whyWritesRefused: () => database.writesRefused,
    ping: () => database.query("select 1"),
    /** Goes ahead of the queue, so that a busy gateway is not taken for a dead one. */
    pingUrgently: () => database.urgently("select 1"),
  };
}
