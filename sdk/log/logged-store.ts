import { ConfigError, messageOf } from "../errors.ts";
import { openKeyring } from "../keys/open-keyring.ts";
import type { Log } from "../logger.ts";
import { StatementRefused, type Database } from "../store/database.ts";
import { GroupCommit } from "../store/group-commit.ts";
import { onceEach, SharedRead } from "../store/shared-read.ts";
import { startOf, usesUp, type ExecutionStart } from "../store/start-execution.ts";
import { Store } from "../store/store.ts";
import type { Head } from "./head.ts";
import { Ledger } from "./ledger.ts";
import { Sequencer } from "./sequencer.ts";

/**
 * A database can be restored under a running gateway, and the sequencer would notice only at its next round. So a
 * call that relies on being the first, or on what others have used up, has the log looked at beforehand.
 */
class CheckedStarts extends GroupCommit<ExecutionStart> {
  readonly #ledger: Ledger;
  readonly #heads: SharedRead<string, Head | undefined>;

  constructor(ledger: Ledger) {
    super(ledger.database, startOf);
    this.#ledger = ledger;
    this.#heads = new SharedRead(onceEach((tenant: string) => ledger.head(tenant)));
  }

  override async commit(row: ExecutionStart): Promise<boolean> {
    this.#ledger.assertServing();
    if (usesUp(row)) {
      await this.#heads.read(row.tenant_id).catch((error: unknown) => {
        // Nothing was written, so the start is not in doubt.
        throw new StatementRefused(messageOf(error), { cause: error });
      });
    }
    return await super.commit(row);
  }
}

/** A store whose certificates go into the tenants' logs. */
class LoggedStore extends Store {
  override readonly starts: GroupCommit<ExecutionStart>;
  readonly ledger: Ledger;
  readonly #sequencer: Sequencer;

  constructor(ledger: Ledger, log: Log) {
    super(ledger.database);
    this.ledger = ledger;
    this.starts = new CheckedStarts(ledger);
    this.#sequencer = new Sequencer(ledger, this.clock, log);
  }

  override async close(): Promise<void> {
    await this.#sequencer.stop();
    await super.close();
  }
}

/** Takes the database over. It is closed if its keys are others, or if it is older than its own evidence. */
export async function openLoggedStore(database: Database, keyDir: string, log: Log): Promise<LoggedStore> {
  let ledger: Ledger | undefined;
  try {
    ledger = new Ledger(database, await openKeyring(database, keyDir), log);
    await ledger.anchors.checkWritable();
    await ledger.survey();
    return new LoggedStore(ledger, log);
  } catch (error) {
    await database.close();
    throw ledger?.halted === undefined ? error : new ConfigError(ledger.halted, "database_restored");
  }
}

/** The logs behind an authority's store. */
export function ledgerOf(store: Store): Ledger {
  if (store instanceof LoggedStore) return store.ledger;
  throw new TypeError("this store was not opened with openLoggedStore");
}
