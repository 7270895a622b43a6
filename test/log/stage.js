/** Gates on one store, with the log read from the built modules. test/log/routes.test.js goes in by HTTP. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Onceover } from "onceover";
import { verifyBundle } from "onceover/verify";
import { stringify } from "yaml";
import { openKeyring } from "../../dist/sdk/keys/open-keyring.js";
import { Ledger } from "../../dist/sdk/log/ledger.js";
import { bundleOf, currentCheckpoint } from "../../dist/sdk/log/publish.js";
import { openDatabase } from "../../dist/sdk/store/open-database.js";
import { onCleanup, temporaryDir } from "../support/cleanup.js";
import { freshDataDir } from "../support/embedded.js";
import { freshDatabase, query } from "../support/postgres.js";
import { runBin } from "../support/process.js";

/** Such a test starts the embedded store several times, and may be the one that builds its template. */
export const EMBEDDED_TIMEOUT = 240_000;

const quiet = { info() {}, warn() {}, error() {} };

export const callTo = (to, tenantId = "acme") => ({
  tool: "send_email",
  arguments: { to },
  server: "mcp://mail",
  context: { tenantId, principalId: "coder" },
});

export const spend = (gate, call, { approvalId }) =>
  gate.governMcpCall({ ...call, context: { ...call.context, approvalId } }, () => "sent");

/** Four certificates: vote, grant, ALLOW and outcome. */
export const runApproved = async (gate, call) => spend(gate, call, await gate.approveMcpCall(call));

export async function newStage(kind = "postgres") {
  const dir = temporaryDir();
  const dataDir = kind === "embedded" ? await freshDataDir() : dir;
  const place = {
    dataDir,
    keyDir: join(dataDir, "keys"),
    database: kind === "embedded" ? undefined : await freshDatabase(),
  };
  writeFileSync(
    join(dir, "onceover.yaml"),
    stringify({ ...place, agents: { coder: { token: "t".repeat(40) } }, default: "deny" }),
  );

  async function withLedger(work) {
    const { database } = await openDatabase(place, quiet);
    try {
      return await work(new Ledger(database, await openKeyring(database, place.keyDir), quiet));
    } finally {
      await database.close();
    }
  }

  return {
    ...place,
    dir,
    withLedger,
    sql: (text, values) => query(place.database, text, values),
    async open(options) {
      const gate = await Onceover.embedded({ ...place, log: quiet, ...options });
      onCleanup(() => gate.close());
      return gate;
    },
    cli: (...args) => runBin("onceover", args, { cwd: dir }),
    checkpoint: (tenant = "acme") => withLedger(async (ledger) => (await currentCheckpoint(ledger, tenant)).note),
    /** Exports a log and verifies it. `contents` are its certificates' own. */
    audit: ({ tenant = "acme", epoch, ...options } = {}) =>
      withLedger(async (ledger) => {
        let text = "";
        for await (const page of bundleOf(ledger, await currentCheckpoint(ledger, tenant, epoch))) text += page;
        const contents = text
          .trim()
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line).certificate.content);
        const keys = ledger.keyring.keySet();
        return { ...(await verifyBundle(text, { keys, expectedTenant: tenant, ...options })), contents };
      }),
  };
}
