/** One record for each decision: the proposal, the decision, the outcome and the latency. Never a row. */
import { appendFileSync } from "node:fs";
import { codeOf, ConfigError } from "../../sdk/errors.ts";
import { sha256 } from "../../sdk/keys/sha256.ts";
import type { Log } from "../../sdk/logger.ts";
import type { Ruling } from "./boundary.ts";

const DONE = { validate: "validated", explain: "explained", execute: "executed" } as const;
const MAX_ID = 100;

/** A statement may hold a secret, so only a record that was asked for has its text, and only up to `maxText`. */
export function traceOf(ruling: Ruling, maxText?: number) {
  const { proposal, allowed, errors, result } = ruling;
  const codes = errors.map(({ code }) => code);
  return {
    at: new Date().toISOString(),
    receipt_id: ruling.receiptId,
    proposal: {
      action: proposal.action,
      database_id: proposal.databaseId.slice(0, MAX_ID),
      sql_digest: `sha256:${sha256(proposal.sql)}`,
      ...(maxText !== undefined && { sql: proposal.sql.slice(0, 2 * maxText) }),
    },
    decision: { allowed, codes: allowed ? [] : codes },
    outcome: {
      status: result ? DONE[proposal.action] : allowed ? "failed" : "refused",
      codes: allowed ? codes : [],
      database_touched: ruling.touched,
      row_count: proposal.action === "execute" ? (result?.rows.length ?? 0) : 0,
      truncated: result?.truncatedBy !== undefined,
    },
    latency_ms: ruling.latencyMs,
  };
}

/** Throws a ConfigError. With no record, it only shows that the file can be written. */
export function appendTrace(file: string, record?: object): void {
  try {
    appendFileSync(file, record ? `${JSON.stringify(record)}\n` : "", { mode: 0o600 });
  } catch (error) {
    throw new ConfigError(`cannot write the trace to ${file} (${codeOf(error)})`, "unwritable_file");
  }
}

export function tracer(log: Log, file: string | undefined, maxText: () => number): (ruling: Ruling) => void {
  return (ruling) => {
    log.info(traceOf(ruling), "sql decision");
    try {
      if (file !== undefined) appendTrace(file, traceOf(ruling, maxText()));
    } catch (error) {
      log.error({ err: error }, "a decision is missing from the trace file");
    }
  };
}
