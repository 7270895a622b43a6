/** The export boundary, as the config describes each tool. */
import type { Approver } from "../../sdk/authority/authority.ts";
import type { Reason } from "../../sdk/authority/decision.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import { Conflict, NotFound } from "../../sdk/errors.ts";
import { decideExport, EFFECTS, STABILITIES, type Effect, type ExportDecision } from "../../sdk/export/decide.ts";
import { globOf, matchesGlob } from "../../sdk/policy/glob.ts";
import type { UpstreamSettings } from "../config/settings.ts";
import type { Definition } from "./definition.ts";
import type { Watch } from "./watch.ts";

/** Every pattern that matches counts, and the strictest word wins, so that their order cannot open a tool. */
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
export function objectionsTo(
  { decision, reasons, requiredControls }: ExportDecision,
  grants: readonly Effect[],
): Reason[] {
  if (decision === "exportable") return [];
  const objections: Reason[] = [];
  if (reasons.some((reason) => !["grant_missing", "experimental", "effects_undeclared"].includes(reason)))
    objections.push({ code: "export_blocked", message: "This tool is not offered to agents." });
  const missing = EFFECTS.filter((effect) => requiredControls.includes(`grant:${effect}`) && !grants.includes(effect));
  if (missing.length > 0)
    objections.push({ code: "grant_missing", message: `This agent has no grant for ${missing.join(" or ")}.` });
  if (decision === "blocked") return objections;
  const message = reasons.includes("experimental")
    ? "This tool is experimental, and no admin has promoted it."
    : "This tool is not read-only, and its effects have not been declared.";
  return [{ code: "review_required", message }];
}

/** Exports an experimental tool as it is pinned now. A later definition needs its own promotion. */
export async function promote(watch: Watch, name: string, digest: string, admin: Approver): Promise<void> {
  await watch.ledger.refresh();
  await watch.ledger.commit((record) => {
    const tools = record.pin?.definitions.filter((one) => one.kind === "tool" && one.name === name) ?? [];
    const [tool] = tools;
    if (!tool) throw new NotFound("unknown_tool", `${watch.server.name} has no pinned tool of that name`);
    if (record.pin?.digest !== digest)
      throw new Conflict("digest_mismatch", "that is not the digest of the pin in force");
    if (!exportOf(watch.server, tool, []).requiredControls.includes("promotion"))
      throw new Conflict("not_experimental", "that tool is not marked experimental, so it needs no promotion");
    const fresh = tools.map((one) => one.digest).filter((one) => !record.promoted.includes(one));
    if (fresh.length === 0) return { next: record };
    const approver = { id: admin.name, method: admin.method };
    return {
      next: { ...record, promoted: [...record.promoted, ...fresh] },
      certifies: { type: "promotion", server: watch.server.identity, tool: name, digest, approver },
    };
  });
}
