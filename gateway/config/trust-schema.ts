/** The keys that decide which of a server's tools an agent is offered. */
import { z } from "zod";
import { EFFECTS, EXPOSURES, STABILITIES } from "../../sdk/export/decide.ts";
import { isRecord } from "./document.ts";

export const effects = z.array(z.enum(EFFECTS));

export const trust = z
  .enum(["review", "first-use"])
  .optional()
  .describe("review, the default, withholds a server until an admin pins it. first-use pins what it first lists.");

const exported = z.strictObject({
  effects: effects.optional().describe("What the tool can do. An agent needs a grant for each. [] declares none."),
  exposes: z.array(z.enum(EXPOSURES)).optional().describe("A tool that exposes either is never offered."),
  stability: z.enum(STABILITIES).optional().describe("internal is never offered, and experimental once promoted."),
});

export const trustKeys = {
  trust,
  export: z.record(z.string().min(1), exported).default({}).describe("By a tool's name, in which * is any text."),
  strictExport: z.boolean().optional().describe("Default: the top-level strictExport."),
};

export interface TrustSettings {
  /** `built-in` is for the gateway's own tools, which are pinned anew whenever they or their settings change. */
  readonly trust: "review" | "first-use" | "built-in";
  readonly export: Readonly<Record<string, z.output<typeof exported>>>;
  readonly strictExport: boolean;
  /** With no `${…}` filled in. */
  readonly written: Written;
}

const word = z.coerce.string().optional();
const written = z.object({
  command: word,
  args: z.array(z.coerce.string()).optional(),
  cwd: word,
  url: word,
  root: word,
});
type Written = z.output<typeof written>;

/** `mcpServers` as it was written, and the top-level `strictExport`. */
export interface TrustDefaults {
  readonly written?: unknown;
  readonly strictExport?: boolean | undefined;
}

export function trustSettingsOf(
  name: string,
  server: z.output<z.ZodObject<typeof trustKeys>> & { readonly type?: string | undefined },
  defaults: TrustDefaults,
): TrustSettings {
  const entry = isRecord(defaults.written) ? defaults.written[name] : undefined;
  return {
    trust: server.trust ?? (server.type === "sql" ? "built-in" : "review"),
    export: server.export,
    strictExport: server.strictExport ?? defaults.strictExport ?? false,
    written: written.safeParse(entry).data ?? {},
  };
}
