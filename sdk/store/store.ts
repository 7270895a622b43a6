import { castVote, type VoteCast } from "./cast-vote.ts";
import { insertCertificate, type LoneCertificate } from "./certificates.ts";
import { Clock } from "./clock.ts";
import type { Database } from "./database.ts";
import { endExecution, type ExecutionEnd } from "./end-execution.ts";
import { GroupCommit } from "./group-commit.ts";
import { hearNotifications } from "./notifications.ts";
import { openApproval, type ApprovalOpening } from "./open-approval.ts";
import { Buckets } from "./rates.ts";
import { startOf, type ExecutionStart } from "./start-execution.ts";
import { approvalVersions, executionVersions, Watch } from "./watch.ts";

/** A database, with the queues that its busiest transitions share and the means to wait for a change. */
export class Store {
  readonly database: Database;
  readonly clock: Clock;
  readonly starts: GroupCommit<ExecutionStart>;
  readonly ends: GroupCommit<ExecutionEnd>;
  readonly openings: GroupCommit<ApprovalOpening>;
  readonly votes: GroupCommit<VoteCast>;
  readonly certificates: GroupCommit<LoneCertificate>;
  readonly buckets: Buckets;
  readonly approvals: Watch;
  /** Polled often instead of announced: NOTIFY takes a lock that would make all outcomes commit one at a time. */
  readonly executions: Watch;
  readonly #stopHearing: () => void;

  constructor(database: Database) {
    this.database = database;
    this.clock = new Clock(database);
    this.starts = new GroupCommit(database, startOf);
    this.ends = new GroupCommit(database, endExecution);
    this.openings = new GroupCommit(database, openApproval);
    this.votes = new GroupCommit(database, castVote);
    this.certificates = new GroupCommit(database, insertCertificate);
    this.buckets = new Buckets(database);
    this.approvals = new Watch(database, approvalVersions, 500);
    this.executions = new Watch(database, executionVersions, 100);
    this.#stopHearing = hearNotifications(database.endpoint, (id) => this.approvals.wake(id));
  }

  async close(): Promise<void> {
    this.#stopHearing();
    await this.database.close();
    this.approvals.wakeAll();
    this.executions.wakeAll();
  }
}
