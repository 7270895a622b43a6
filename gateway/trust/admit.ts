/** What an agent may be shown and may call: a pinned definition that the connection still lists, and that is exported. */
import type { Reason } from "../../sdk/authority/decision.ts";
import { isJsonObject, type Json } from "../../sdk/binding/json.ts";
import { RawJson } from "../../sdk/binding/raw-json.ts";
import type { AgentSettings } from "../config/settings.ts";
import type { Tool } from "../upstream/catalog.ts";
import type { Link } from "../upstream/link.ts";
import { valueOf, type Definition } from "./definition.ts";
import { exportOf, objectionsTo } from "./exports.ts";
import { compileSchema, type Validator } from "../../sdk/schema/validator.ts";
import type { Watch } from "./watch.ts";

export const SERVER_WITHHELD: Reason = {
  code: "review_required",
  message: "This server is new or has changed, and is withheld until an admin pins it.",
};
export const WITHHELD: Reason = {
  code: "review_required",
  message: "Its definition is new or has changed, and is withheld until an admin pins it.",
};

/** A tool as it was pinned. Its schemas are compiled when they are first needed. */
export class PinnedTool implements Tool {
  readonly name: string;
  readonly definition: RawJson;
  readonly #validators = new Map<string, Validator | undefined>();

  constructor({ name, text }: Definition) {
    this.name = name;
    this.definition = RawJson.trusted(text);
  }

  /** Undefined if the tool has no such schema. */
  validator(key: "inputSchema" | "outputSchema"): Validator | undefined {
    if (!this.#validators.has(key)) {
      const schema = valueOf(this.definition.get(key)?.text ?? "null");
      this.#validators.set(key, isJsonObject(schema) ? compileSchema(schema) : undefined);
    }
    return this.#validators.get(key);
  }

  /** Why nobody should be asked to approve these arguments. */
  vet(args: Json): Reason | undefined {
    const violation = this.validator("inputSchema")?.check(args);
    if (!violation) return undefined;
    const message = `The arguments do not fit the tool's input schema: arguments${violation.place} ${violation.problem}.`;
    return { code: "invalid_arguments", message };
  }
}

export interface Admission {
  /** Undefined while the tool awaits review. */
  readonly pinned: PinnedTool | undefined;
  /** Empty if the agent may see and call it. */
  readonly objections: readonly Reason[];
}

/** By watch and record, each of which is replaced when what it says changes. */
const admissions = new WeakMap<Watch, WeakMap<object, Map<string, Admission>>>();
const pinnedTools = new WeakMap<Definition, PinnedTool>();

export function admit(watch: Watch, link: Link | undefined, agent: AgentSettings, tool: Tool): Admission {
  if (!watch.trusts(link)) return { pinned: undefined, objections: [SERVER_WITHHELD] };
  const definition = watch.ledger.served(watch.reader.tool(tool));
  if (!definition) return { pinned: undefined, objections: [WITHHELD] };
  const byRecord = remembered(admissions, watch, () => new WeakMap<object, Map<string, Admission>>());
  const known = remembered(byRecord, watch.ledger.record, () => new Map<string, Admission>());
  return remembered(known, `${definition.digest} ${agent.grants.join()}`, () => ({
    pinned: remembered(pinnedTools, definition, () => new PinnedTool(definition)),
    objections: objectionsTo(
      exportOf(watch.server, definition, agent.grants, watch.ledger.record.promoted),
      agent.grants,
    ),
  }));
}

function remembered<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => Value,
): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}
