/** The export boundary, as the config describes each tool. */
import type { Approver } from "../../sdk/core/kernel.ts";
import type { Reason } from "../../sdk/policy/reasons.ts";
import { Conflict, NotFound } from "../../sdk/errors.ts";
import { decideExport, EFFECTS, STABILITIES, type Effect, type ExportDecision } from "../../sdk/export/decide.ts";
import { RawJson } from "../../sdk/json/raw-json.ts";
import { globOf, matchesGlob } from "../../sdk/glob.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Definition } from "./definition.ts";
import type { PinTracker } from "./pin-tracker.ts";

/** Every pattern that matches counts, and the strictest setting wins, so that their order cannot open a tool. */
export function exportOf(
  server: UpstreamSettings,
  tool: Definition,
  grants: readonly Effect[],
  promoted: readonly string[] = [],
): ExportDecision {
  const entries = Object.entries(server.export).flatMap(([glob, entry]) =>
    matchesGlob(globOf(glob), tool.name) ? [entry] : [],
  );
  return decideExport({
    stability: STABILITIES.findLast((level) => entries.some(({ stability }) => stability === level)),
    exposes: entries.flatMap(({ exposes = [] }) => exposes),
    effects: entries.some(({ effects }) => effects) ? entries.flatMap(({ effects = [] }) => effects) : undefined,
    readOnly: RawJson.trusted(tool.text).get("annotations")?.get("readOnlyHint")?.isTrue,
    grants,
    // No call leaves a gateway without its certificate.
    receipts: true,
    promoted: promoted.includes(tool.digest),
    strict: server.strictExport,
  });
}

/** Why an agent cannot have the tool, in the words that it gets. */
export function exportReasons(
  { decision, reasons, requiredControls }: ExportDecision,
  grants: readonly Effect[],
): Reason[] {
  if (decision === "exportable") return [];
  const refusals: Reason[] = [];
  if (reasons.some((reason) => !["grant_missing", "experimental", "effects_undeclared"].includes(reason)))
    refusals.push({ code: "export_blocked", message: "This tool is not offered to agents." });
  const missing = EFFECTS.filter((effect) => requiredControls.includes(`grant:${effect}`) && !grants.includes(effect));
  if (missing.length > 0)
    refusals.push({ code: "grant_missing", message: `This agent has no grant for ${missing.join(" or ")}.` });
  if (decision === "blocked") return refusals;
  const message = reasons.includes("experimental")
    ? "This tool is experimental, and no admin has promoted it."
    : "This tool is not read-only, and its effects have not been declared.";
  return [{ code: "review_required", message }];
}

/** Exports an experimental tool as it is pinned now. A later definition needs its own promotion. */
export async function promote(tracker: PinTracker, name: string, digest: string, admin: Approver): Promise<void> {
  await tracker.pins.refresh();
  await tracker.pins.commit((record) => {
    const tools = record.pin?.definitions.filter((one) => one.kind === "tool" && one.name === name) ?? [];
    const [tool] = tools;
    if (!tool) throw new NotFound("unknown_tool", `${tracker.server.name} has no pinned tool of that name`);
    if (record.pin?.digest !== digest)
      throw new Conflict("digest_mismatch", "that is not the digest of the pin in force");
    if (!exportOf(tracker.server, tool, []).requiredControls.includes("promotion"))
      throw new Conflict("not_experimental", "that tool is not marked experimental, so it needs no promotion");
    const fresh = tools.map((one) => one.digest).filter((one) => !record.promoted.includes(one));
    if (fresh.length === 0) return { next: record };
    const approver = { id: admin.name, method: admin.method };
    return {
      next: { ...record, promoted: [...record.promoted, ...fresh] },
      certifies: { type: "promotion", server: tracker.server.identity, tool: name, digest, approver },
    };
  });
}
