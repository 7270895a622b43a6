/** How each coding agent describes a tool's call to a hook, and how it is answered. */
import { attempt, ConfigError } from "../../../sdk/errors.ts";
import { RawJson, type Writable } from "../../../sdk/json/raw-json.ts";
import { withoutTicket } from "./gemini-tickets.ts";
import type { ClientName } from "./names.ts";

export interface ToolEvent {
  readonly phase: "before" | "succeeded" | "failed" | "interrupted";
  readonly session: string;
  /** Of this use of the tool. Empty for a client that gives none. */
  readonly id: string;
  readonly cwd: string;
  readonly tool: string;
  /** Less what differs between honest repeats, and has no effect. */
  readonly input: RawJson;
  readonly result: RawJson | undefined;
  /** All that the client sent. */
  readonly raw: RawJson;
}

interface Dialect {
  readonly shell: string;
  /** The tools that change a file, each with the input that names it. */
  readonly edits: Readonly<Record<string, string>>;
  /** Throws ConfigError. */
  read(event: RawJson): Omit<ToolEvent, "input" | "raw"> & { readonly input: RawJson | undefined };
  /** Where the client has a way, it also spares the person the client's own question. */
  readonly allow: Writable | undefined;
  /** Leaves the call to the client, where an empty answer would not. */
  readonly pass?: Writable;
  deny(reason: string): Writable;
}

const textOf = (event: RawJson, name: string) => event.get(name)?.asString() ?? "";

/** The members that most clients share, given their names for the events. */
function readCommon(event: RawJson, phases: Readonly<Record<string, ToolEvent["phase"]>>) {
  const name = textOf(event, "hook_event_name");
  const phase = Object.hasOwn(phases, name) ? phases[name] : undefined;
  if (!phase) throw new ConfigError(`hook_event_name must be one of ${Object.keys(phases).join(", ")}`);
  return {
    phase: event.get("is_interrupt")?.text === "true" ? "interrupted" : phase,
    session: textOf(event, "session_id"),
    id: textOf(event, "tool_use_id"),
    cwd: textOf(event, "cwd"),
    tool: textOf(event, "tool_name"),
    input: event.get("tool_input"),
    result: event.get("tool_response") ?? event.get("error"),
  };
}

const beforeToolUse = (decision: Record<string, string>) => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", ...decision },
});
const denied = (reason: string) => ({ permissionDecision: "deny", permissionDecisionReason: reason });

export const DIALECTS: Readonly<Record<ClientName, Dialect>> = {
  "claude-code": {
    shell: "Bash",
    edits: { Edit: "file_path", MultiEdit: "file_path", Write: "file_path", NotebookEdit: "notebook_path" },
    read: (event) =>
      readCommon(event, { PreToolUse: "before", PostToolUse: "succeeded", PostToolUseFailure: "failed" }),
    allow: beforeToolUse({ permissionDecision: "allow" }),
    deny: (reason) => beforeToolUse(denied(reason)),
  },
  codex: {
    shell: "Bash",
    edits: {},
    read: (event) => readCommon(event, { PreToolUse: "before", PostToolUse: "succeeded" }),
    allow: undefined,
    deny: (reason) => beforeToolUse(denied(reason)),
  },
  gemini: {
    shell: "run_shell_command",
    edits: { replace: "file_path", write_file: "file_path" },
    read(event) {
      const read = readCommon(event, { BeforeTool: "before", AfterTool: "succeeded" });
      return read.phase === "succeeded" && read.result?.get("error") ? { ...read, phase: "failed" } : read;
    },
    allow: { decision: "allow" },
    deny: (reason) => ({ decision: "deny", reason }),
  },
  cursor: {
    shell: "Shell",
    edits: { Write: "file_path", Delete: "file_path" },
    read(event) {
      const read = readCommon(event, { preToolUse: "before", postToolUse: "succeeded", postToolUseFailure: "failed" });
      return {
        ...read,
        session: textOf(event, "conversation_id"),
        cwd: read.cwd || (event.get("workspace_roots")?.items()[0]?.asString() ?? ""),
        result: event.get("tool_output") ?? event.get("error_message"),
      };
    },
    allow: { permission: "allow" },
    pass: {},
    deny: (reason) => ({ permission: "deny", user_message: reason, agent_message: reason }),
  },
  copilot: {
    shell: "bash",
    edits: { create: "path", edit: "path", str_replace_editor: "path" },
    read(event) {
      const [result, error, given] = [event.get("toolResult"), event.get("error"), event.get("toolArgs")];
      // Its arguments may be JSON inside a text, and a patch is a text that is no JSON.
      const text = given?.asString();
      const parsed = text === undefined ? given : attempt(() => RawJson.parse(text));
      return {
        phase: result ? "succeeded" : error ? "failed" : "before",
        session: textOf(event, "sessionId"),
        id: "",
        cwd: textOf(event, "cwd"),
        tool: textOf(event, "toolName"),
        input: text !== undefined && !parsed?.isObject ? RawJson.parse(JSON.stringify({ input: text })) : parsed,
        result: result ?? error,
      };
    },
    allow: { permissionDecision: "allow" },
    deny: denied,
  },
};

/** Throws ConfigError. */
export function readEvent(client: ClientName, json: string): ToolEvent {
  const raw = attempt(() => RawJson.parse(json.replace(/^\uFEFF/, "")));
  if (!raw?.isObject) throw new ConfigError(`standard input must be an event of ${client}, as a JSON object`);
  const dialect = DIALECTS[client];
  const { input, ...event } = dialect.read(raw);
  if (!event.tool || !event.cwd || !input?.isObject || input.repeatsKey) {
    throw new ConfigError("the event must have a tool's name, a folder, and an object as input that repeats no key");
  }
  if (event.tool === dialect.shell) return { ...event, raw, input: input.with({ description: undefined }) };
  return { ...event, raw, input: client === "gemini" ? withoutTicket(event.tool, input) : input };
}
