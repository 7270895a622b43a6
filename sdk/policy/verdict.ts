import type { JsonObject } from "../binding/json.ts";
import type { Rate } from "./rate.ts";
import type { Rations } from "./rations.ts";
import type { Recorded } from "./record.ts";

/** What a rule is asked about. */
export interface Question {
  /** A tool call, a resource read or a prompt. */
  readonly kind: "tool" | "resource" | "prompt";
  /** The server's configured name. */
  readonly server: string;
  /** The upstream's own name for the tool or prompt, or the resource's URI. */
  readonly name: string;
  readonly args: JsonObject;
  readonly agent: string;
  readonly tenant: string;
  /** The person on whose behalf the call is made, if that is known. */
  readonly actsFor?: string | undefined;
  /** That person's own account, for a tool of a server with `credentials: per-user`. */
  readonly account?: string | undefined;
  readonly annotations: JsonObject;
  readonly now: Date;
}

/** What an approval needs. A rule that allows has terms too, for a caller who asks for approval all the same. */
export interface Terms {
  /** Names or groups. Undefined means any approver of the tenant. */
  readonly approvers: readonly string[] | undefined;
  readonly quorum: number;
  /** Only a vote that the person signed with a passkey counts. */
  readonly requirePasskey?: boolean | undefined;
  /** Under `separateDuties`, the person on whose behalf the call is made. */
  readonly excluded?: string;
  /** Life of the request, in milliseconds. */
  readonly ttl: number;
  /** Life of the approval once granted, in milliseconds. */
  readonly grantTtl: number;
}

/** `rule` is the name of the rule that decided, or `default`. */
export type Verdict =
  | ({
      readonly action: "allow" | "approve";
      readonly rule: string;
      readonly repeatable: boolean;
      readonly replay?: "always" | "latest" | undefined;
      readonly terms: Terms;
      readonly rateLimit?: Rate | undefined;
      readonly record?: Recorded | undefined;
      /** Milliseconds for which arguments and results are kept, where the rule says. */
      readonly retention?: number | undefined;
    } & Rations)
  | { readonly action: "deny"; readonly rule: string }
  /** One of the rule's expressions could not be evaluated. `message` says why, and quotes no argument's value. */
  | { readonly action: "error"; readonly rule: string; readonly message: string };
