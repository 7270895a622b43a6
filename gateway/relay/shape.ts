/** What has to change in a server's result for it to be understood in the client's era, and nothing more. */
import type { RawJson, Writable } from "../../sdk/binding/raw-json.ts";
import { META, type Era } from "../upstream/wire.ts";

/** `from` is the server's era. A stored result has lost it, and is taken for modern if it says that it is complete. */
export function shapeResult(result: RawJson, to: Era, from = eraOf(result)): RawJson {
  if (to === from)
    return to === "modern" && !result.get("resultType") ? result.with({ resultType: "complete" }) : result;
  if (to === "modern") return result.with({ resultType: "complete" });
  const structured = result.get("structuredContent");
  return result.with({
    resultType: undefined,
    ttlMs: undefined,
    cacheScope: undefined,
    // The old era has only objects here, and its clients refuse the whole result over anything else.
    structuredContent: structured?.isObject ? structured : undefined,
    _meta: metaWithout(result, (key) => key === META.serverInfo),
  });
}

function eraOf(result: RawJson): Era {
  return result.get("resultType")?.asString() === "complete" ? "modern" : "legacy";
}

/** The result with these `_meta` keys set. Any key of ours that the server put there is an imitation, and is dropped. */
export function withMeta(result: RawJson, added: Readonly<Record<string, Writable>>): RawJson {
  const meta = new Map([...(metaWithout(result, isOurs) ?? []), ...Object.entries(added)]);
  const before = result.get("_meta")?.members().size ?? 0;
  const unchanged = meta.size === before && Object.keys(added).length === 0 && !result.repeatsKey;
  return unchanged ? result : result.with({ _meta: meta });
}

function isOurs(key: string): boolean {
  return key.toLowerCase().startsWith("onceover/");
}

function metaWithout(result: RawJson, drop: (key: string) => boolean): Map<string, Writable> | undefined {
  const kept = [...(result.get("_meta")?.members() ?? [])].filter(([key]) => !drop(key));
  return kept.length > 0 ? new Map(kept) : undefined;
}
